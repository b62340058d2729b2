// Loaded before the page is drawn, so that a chosen theme never flashes. A page reads without it.
{
  const root = document.documentElement;
  root.classList.add("scripted");

  // Storage throws where the reader has turned it off.
  const remembered = (change) => {
    try {
      if (change) localStorage.setItem("sfmd-theme", change);
      return localStorage.getItem("sfmd-theme");
    } catch {
      return change;
    }
  };
  root.dataset.theme = remembered() ?? "";

  const addCopyButton = (block) => {
    const button = Object.assign(document.createElement("button"), { className: "copy" });
    button.setAttribute("aria-label", "Copy");
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(block.textContent);
      button.classList.add("done");
      setTimeout(() => button.classList.remove("done"), 1500);
    });
    const frame = Object.assign(document.createElement("div"), { className: "sample" });
    block.replaceWith(frame);
    frame.append(block, button);
  };

  const followReading = () => {
    const links = [...document.querySelectorAll(".contents a")];
    const passed = (link) => {
      const heading = document.getElementById(decodeURIComponent(link.hash.slice(1)));
      return heading?.getBoundingClientRect().top < 140;
    };
    const current = links.findLast(passed);
    for (const link of links) link.classList.toggle("current", link === current);
  };

  addEventListener("DOMContentLoaded", () => {
    document.querySelector(".theme").addEventListener("click", () => {
      const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      root.dataset.theme = remembered((root.dataset.theme || system) === "dark" ? "light" : "dark");
    });
    document.querySelector(".menu")?.addEventListener("click", ({ currentTarget }) => {
      currentTarget.setAttribute("aria-expanded", document.body.classList.toggle("menu-open"));
    });
    if (navigator.clipboard) document.querySelectorAll(".prose > pre").forEach(addCopyButton);
    const here = document.querySelector(".sidebar [aria-current]");
    here?.closest(".sidebar").scrollTo(0, here.offsetTop - innerHeight / 2);
    addEventListener("scroll", followReading, { passive: true });
  });
}
