// Light or dark: the system's choice, until the operator makes one.

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem("theme") ?? "system";

export function switchTheme() {
  const isDark = dataset.theme === "system" ? systemIsDark.matches : dataset.theme === "dark";
  dataset.theme = isDark === systemIsDark.matches ? (isDark ? "light" : "dark") : "system";
  localStorage.setItem("theme", dataset.theme);
}
