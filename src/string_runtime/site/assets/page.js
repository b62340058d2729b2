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

  const switchTheme = () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = remembered((root.dataset.theme || system) === "dark" ? "light" : "dark");
  };

  /** The header wraps, so its height is measured. One that would hide much scrolls away. */
  const measureHeader = () => {
    const MOST_OF_SCREEN = 1 / 6;
    const height = document.querySelector(".masthead").offsetHeight;
    root.style.setProperty("--bar", `${height}px`);
    root.classList.toggle("pinned", height < innerHeight * MOST_OF_SCREEN);
  };

  const setUpMenu = (button) => {
    const isOpen = () => document.body.classList.contains("menu-open");
    const show = (open) => {
      document.body.classList.toggle("menu-open", open);
      button.setAttribute("aria-expanded", open);
      document.querySelector("main").inert = open;
    };
    button.addEventListener("click", () => show(!isOpen()));
    document.querySelector(".sidebar").addEventListener("click", ({ target }) => {
      if (target.closest("a")) show(false);
    });
    addEventListener("keydown", ({ key }) => {
      if (key !== "Escape" || !isOpen()) return;
      show(false);
      button.focus();
    });
    addEventListener("resize", () => {
      if (!button.offsetWidth) show(false);
    });
  };

  const followReading = () => {
    const links = [...document.querySelectorAll(".contents a")];
    const line = parseFloat(getComputedStyle(root).scrollPaddingTop) + 50;
    const passed = (link) => {
      const heading = document.getElementById(decodeURIComponent(link.hash.slice(1)));
      return heading?.getBoundingClientRect().top < line;
    };
    const current = links.findLast(passed);
    for (const link of links) link.classList.toggle("current", link === current);
  };

  const start = () => {
    document.querySelector(".theme").addEventListener("click", switchTheme);
    document.querySelectorAll(".masthead .menu").forEach(setUpMenu);
    measureHeader();
    new ResizeObserver(measureHeader).observe(document.querySelector(".masthead"));
    const here = document.querySelector(".sidebar [aria-current]");
    if (here?.getBoundingClientRect().bottom > innerHeight) {
      here.closest(".sidebar").scrollTo(0, here.offsetTop - innerHeight / 2);
    }
    addEventListener("scroll", followReading, { passive: true });
  };
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", start);
  else start();
}
