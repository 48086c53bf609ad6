// Light or dark: as the system is, until a person chooses the other.

const name = "provost.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

function systemTheme(): string {
  return system.matches ? "dark" : "light";
}

function apply(): void {
  document.documentElement.dataset.theme = localStorage.getItem(name) ?? systemTheme();
}

export function followTheme(): void {
  system.addEventListener("change", apply);
  apply();
}

export function switchTheme(): void {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(name);
  else localStorage.setItem(name, other);
  apply();
}
