// The button that switches between the light and the dark theme.

import { byId } from "./dom.js";
import { remembered } from "./storage.js";

const chosen = remembered("localStorage", "streamtfidf-theme");
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function offerTheme() {
  if (chosen.value) document.documentElement.dataset.theme = chosen.value;
  const dark = chosen.value ? chosen.value === "dark" : systemIsDark.matches;
  byId("theme").textContent = dark ? "Light" : "Dark";
}

byId("theme").addEventListener("click", () => {
  chosen.set(byId("theme").textContent.toLowerCase());
  offerTheme();
});
systemIsDark.addEventListener("change", offerTheme);
offerTheme();
