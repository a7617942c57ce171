// Reads and writes the marks in a line's text that say how one word is pronounced.

const WORD = String.raw`(?<![\p{L}\p{N}]['’])[\p{L}\p{N}\p{M}]+(?:['’](?!s\b)\p{L}+)*`;
const FIX = String.raw`\[(?<ipaWord>[^\[\]]*)\]\(/(?<ipa>[^/()\[\]]+)/\)|<sub alias="(?<alias>[^"]*)">(?<subWord>[^<]*)</sub>`;
const TAG = String.raw`(?<tag></?(?:speak|p|s|voice|lang|prosody|break|emphasis|say-as|phoneme|sub)\b[^<>]*>)`;
const ITALICS = String.raw`(?<!\w)(?<edge>[_*])(?<italics>[\p{L}\p{N}][^_*\[<]{0,200})\k<edge>(?!\w)`;
const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

const escaped = (text) => text.replace(/[&<>"]/g, (character) => ENTITIES[character]);
const unescaped = (text) => Object.entries(ENTITIES).reduceRight((own, [plain, entity]) => own.replaceAll(entity, plain), text);

// Cuts a text into plain runs, words that have a fix, italics and SSML tags.
export function piecesOf(text) {
  const pieces = [];
  let done = 0;
  for (const match of text.matchAll(new RegExp(`${FIX}|${TAG}|${ITALICS}`, "gu"))) {
    const { tag, italics } = match.groups;
    pieces.push({ word: text.slice(done, match.index) });
    pieces.push(tag ? { tag } : italics ? { word: italics, isItalic: true } : fixOf(match));
    done = match.index + match[0].length;
  }
  return [...pieces, { word: text.slice(done) }];
}

export const plainText = (text) => piecesOf(text).map(({ word = "" }) => word).join("");

// Lists a text's words, each with its place and with any fix that it has.
export function wordsOf(text) {
  return [...text.matchAll(new RegExp(`${FIX}|${TAG}|${WORD}`, "gu"))]
    .filter((match) => !match.groups.tag)
    .map((match) => ({ ...fixOf(match), start: match.index, end: match.index + match[0].length }));
}

// With neither `ipa` nor `respelling`, the word loses its fix.
export function withFix(text, { word, start, end }, { ipa, respelling }) {
  const marked = ipa ? `[${word}](/${ipa}/)` : respelling ? `<sub alias="${escaped(respelling)}">${word}</sub>` : word;
  return text.slice(0, start) + marked + text.slice(end);
}

function fixOf(match) {
  const { ipaWord, ipa, alias, subWord } = match.groups;
  return { word: ipaWord ?? subWord ?? match[0], ipa, respelling: alias && unescaped(alias) };
}
