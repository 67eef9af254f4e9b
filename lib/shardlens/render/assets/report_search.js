// An entry is `{ names, labels }`, in lower case. A word is sought anywhere in the names, but in
// the labels only where a word of theirs begins, so that `gate` does not find `propagated`.

/** How well a word matches. Lower is better. */
const RANKS = { name: 0, partOfName: 1, inName: 2, inOtherName: 3, label: 4, none: Infinity };

const isLetterOrDigit = (character) => character !== undefined && /[\p{L}\p{N}]/u.test(character);

function hasWordStarting(text, word) {
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    if (!isLetterOrDigit(text[at - 1]) || !isLetterOrDigit(word[0])) return true;
  }
  return false;
}

/** Whether all of `text` is the pieces in order, with anything between them. */
function matchesPieces(text, pieces) {
  if (!text.startsWith(pieces[0])) return false;
  let at = pieces[0].length;
  for (const piece of pieces.slice(1, -1)) {
    at = text.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return text.length - pieces.at(-1).length >= at && text.endsWith(pieces.at(-1));
}

function wordRanker(word) {
  return ({ names: [name, ...others], labels }) => {
    if (name === word) return RANKS.name;
    if (name.includes(word)) return hasWordStarting(name, word) ? RANKS.partOfName : RANKS.inName;
    if (others.some((other) => other.includes(word))) return RANKS.inOtherName;
    return hasWordStarting(labels, word) ? RANKS.label : RANKS.none;
  };
}

/** A glob matches whole names, as in a plan. If it matches none, it is sought inside them. */
function globRanker(glob, entries) {
  const whole = glob.split("*");
  const isWhole = entries.some(({ names }) => matchesPieces(names[0], whole));
  const pieces = isWhole ? whole : ["", ...whole, ""];
  return ({ names }) => (matchesPieces(names[0], pieces) ? RANKS.partOfName : RANKS.none);
}

/** Ranks an entry by all the words of a query. One that lacks any gets Infinity. */
export function rankerOf(query, entries) {
  const rankers = query.toLowerCase().split(/\s+/).filter(Boolean)
    .map((word) => (word.includes("*") ? globRanker(word, entries) : wordRanker(word)));
  return (entry) => rankers.reduce((rank, ranker) => (rank < Infinity ? rank + ranker(entry) : rank), 0);
}
