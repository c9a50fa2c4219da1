// The button that switches between the light and the dark theme.

import { byId } from "./dom.js";
import { remembered } from "./storage.js";

const chosen = remembered("localStorage", "streamtfidf-theme");

function offerTheme() {
  if (chosen.value) document.documentElement.dataset.theme = chosen.value;
  const dark = chosen.value ? chosen.value === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  byId("theme").textContent = dark ? "Light" : "Dark";
}

byId("theme").addEventListener("click", () => {
  chosen.set(byId("theme").textContent.toLowerCase());
  offerTheme();
});
offerTheme();
