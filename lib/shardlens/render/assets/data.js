import { byId } from "./dom.js";

async function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** The records that `JsonColumns` wrote. */
export function rowsOf(columns) {
  const rows = [];
  for (const [name, column] of Object.entries(columns)) {
    let total = 0;
    (column.steps ?? column).forEach((value, index) => {
      (rows[index] ??= {})[name] = column.steps ? (total += value) : value;
    });
  }
  return rows;
}

export const data = await unpacked(byId("data").textContent);
