import { html } from "./dom.js";

/** The last parts of a name say what it is: `q_proj.weight`. */
const LAST_PARTS_KEPT = 2;

/** With less room than this for its last parts, a name gives up its layer's number. */
const LEAST_ROOM_FOR_LAST_PARTS = 15;

function withoutMiddle(text, room) {
  const letters = [...text];
  if (letters.length <= room) return text;
  const tail = Math.floor(room / 2);
  return `${letters.slice(0, room - tail - 1).join("")}…${letters.slice(-tail).join("")}`;
}

/**
 * A name in `room` characters. Its leading words go first, and its layer's number last:
 * `…20.self_attn.q_proj.weight`, `…20…q_proj.weight`, `…q_proj.weight`, `…q_pr…eight`.
 */
export function shortName(name, room) {
  if (name.length <= room) return name;
  const parts = name.match(/[^./\]]*[./\]]|[^./\]]+/g);
  const last = parts.splice(-LAST_PARTS_KEPT).join("");
  const leading = () => parts.join("").replace(/[./]?…+/g, "…");
  for (const [index, part] of parts.entries()) {
    if (!/(^|\[)(\d+|\*)[./\]]$/.test(part)) parts[index] = "…";
    if (leading().length + last.length <= room) return leading() + last;
  }
  const start = room - leading().length >= LEAST_ROOM_FOR_LAST_PARTS ? leading() : leading() && "…";
  return start + withoutMiddle(last, room - start.length);
}

/** A whole name that, if it must wrap, does so between its parts. */
export const wrappable = (name) => name.split(/(?<=[./])|(?=@)/).map((part) => [part, html("wbr", {})]);

/** A cell in the fixed-width font, which `fitNames` fills with as much of a name as fits. */
export const nameCell = (name, classes = "") =>
  html("span", { class: `cut ${classes}`, title: name });

let characterWidth;

export function roomIn(cell) {
  if (!characterWidth) {
    const ruler = document.body.appendChild(html("span", { class: "name" }, "0".repeat(20)));
    characterWidth = ruler.getBoundingClientRect().width / 20;
    ruler.remove();
  }
  return Math.floor((cell.clientWidth - 1) / characterWidth);
}

export function fitNames(node) {
  // Measuring all before changing any takes one layout, and not one for each.
  const cells = [...node.querySelectorAll(".cut")].map((cell) => [cell, roomIn(cell)]);
  for (const [cell, room] of cells) {
    const text = shortName(cell.title, Math.max(room, 4));
    if (cell.textContent !== text) cell.textContent = text;
  }
}
