// Helps with what Markdown becomes: a Copy button on code, and a cue on a table that is cut off.

import { element } from "./dom.js";

// A shell's prompt, with any `(venv) user@host:~` before it; Python's; and that of a String command.
const SHELL_PROMPT = /^(?:\(\S+\) )?(?:\S+@\S+[$#%]|\[[^\]]+\][$#]|[$%❯]|PS(?: [^>]*)?>) /;
const PYTHON_PROMPT = /^(?:>>>|\.\.\.)(?: |$)/;
const STRING_PROMPT = /^[\w:-]*> (?=\/)/;
const SESSION = /language-(console|shell-session|sh-session|terminal)\b/;
const QUOTED_OR_HERE_DOCUMENT =
  /(?<!<)<<-?\s*['"]?([A-Za-z_]\w*)['"]?(.*)\n(?:.*\n)*?\s*\1$|\\.|'[^']*'|"(?:\\[^]|[^"\\])*"|\s#.*/gm;

/** Of a transcript, only what its reader would type. Anything else is copied as it is. */
function textToCopy(block) {
  const text = block.textContent;
  const lines = text.trim().split("\n");
  if (lines[0].startsWith(">>> ")) {
    const typed = lines.filter((line) => PYTHON_PROMPT.test(line));
    return typed.map((line) => line.replace(PYTHON_PROMPT, "")).join("\n");
  }
  // In other code, a line may well begin as a prompt does.
  const language = block.querySelector("code")?.className ?? "";
  const isSession = SESSION.test(language);
  const first = lines.find((line) => !line.startsWith("# ")) ?? "";
  if (isSession || (SHELL_PROMPT.test(first) && !first.startsWith("%"))) {
    return commands(lines, SHELL_PROMPT) || (isSession && commands(lines, /^[#>] /)) || text;
  }
  return STRING_PROMPT.test(first) ? commands(lines, STRING_PROMPT) : text;
}

function commands(lines, prompt) {
  const found = [];
  for (let index = 0; index < lines.length; index++) {
    if (!prompt.test(lines[index])) continue;
    let command = lines[index].replace(prompt, "");
    let last = index;
    while (isUnfinished(command) && last + 1 < lines.length) command += `\n${lines[++last]}`;
    // A quote that never closes was an apostrophe.
    if (isUnfinished(command)) [command, last] = [lines[index].replace(prompt, ""), index];
    // The shell's second prompt, which some transcripts show on every further line.
    const further = command.split("\n").slice(1);
    if (further.every((line) => line.startsWith("> "))) command = command.replaceAll("\n> ", "\n");
    found.push(command);
    index = last;
  }
  return found.join("\n");
}

function isUnfinished(command) {
  const bare = command.replaceAll("\n> ", "\n").replace(QUOTED_OR_HERE_DOCUMENT, "_");
  const count = (pattern) => bare.match(pattern)?.length ?? 0;
  const opened = count(/(?:^|[;\n])\s*(?:for|while|until|if|case)\s|[({]/g);
  const closed = count(/(?:^|[;\n])\s*(?:done|fi|esac)\b|[)}]/g);
  return opened > closed || /['"]|(?<!<)<<-?\s*[A-Za-z_]|(?:\\|\||&&)$/.test(bare);
}

function addCopyButton(block) {
  const button = element("button", { className: "copy", type: "button", ariaLabel: "Copy" });
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(textToCopy(block));
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), 1500);
  });
  const frame = element("div", { className: "sample" });
  block.replaceWith(frame);
  frame.append(block, button);
}

/** A table that scrolls says so above itself, and takes the keyboard's focus. */
function markWideTables() {
  for (const table of document.querySelectorAll(".prose table")) {
    const wide = table.scrollWidth > table.clientWidth + 1;
    const cue = table.previousElementSibling?.closest(".wide-cue");
    if (wide && !cue) {
      table.before(element("div", { className: "wide-cue" }, "Scroll sideways for more"));
      table.tabIndex = 0;
    } else if (cue && !wide) {
      cue.remove();
      table.removeAttribute("tabindex");
    }
  }
}

if (navigator.clipboard) document.querySelectorAll(".prose pre").forEach(addCopyButton);
markWideTables();
// In the next frame, since a cue changes the size that is being observed.
const later = () => requestAnimationFrame(markWideTables);
new ResizeObserver(later).observe(document.querySelector(".prose"));
