// Switches between the side panel's tabs. On a narrow screen, that panel is a drawer.

import { byId } from "../dom.js";
import { emit } from "./state.js";

const tabs = [...byId("sidebar").querySelectorAll("[role=tab]")];
const drawerButton = byId("open-drawer");

function setDrawer(isOpen) {
  drawerButton.setAttribute("aria-expanded", isOpen);
  byId("sidebar").classList.toggle("open", isOpen);
}

export const closeDrawer = () => setDrawer(false);

export function showPanel(name) {
  for (const tab of tabs) {
    const isChosen = tab.dataset.panel === name;
    tab.setAttribute("aria-selected", isChosen);
    tab.tabIndex = isChosen ? 0 : -1;
    byId(`panel-${tab.dataset.panel}`).hidden = !isChosen;
  }
  setDrawer(true);
  emit("panel", name);
}

for (const [index, tab] of tabs.entries()) {
  tab.addEventListener("click", () => showPanel(tab.dataset.panel));
  tab.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const next = tabs.at((index + step) % tabs.length);
    next.focus();
    next.click();
  });
}

drawerButton.addEventListener("click", () => setDrawer(!byId("sidebar").matches(".open")));
byId("reader").addEventListener("click", closeDrawer);

for (const button of document.querySelectorAll("dialog [data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
