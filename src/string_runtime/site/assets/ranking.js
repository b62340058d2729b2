// Which sections of the site match some words, best first. The scoring is BM25, as for `/find`.

const SATURATION = 1.2;
const LENGTH_PENALTY = 0.75;
// What a word counts for in a heading and in the page's title, beside 1 in the text.
const IN_HEADING = 4;
const IN_TITLE = 1.5;
// What it counts for when it only begins a longer word, as while it is being typed.
const AS_PREFIX = 0.5;
// How much better a section is that holds the words as they were typed, or has them as its name.
const AS_TYPED = 1.5;
const AS_NAME = 1.5;
const EXCERPT_BEFORE = 40;
const EXCERPT_LENGTH = 170;

// Scripts without spaces are searched a character at a time.
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{N}\p{M}])+/gu;
const ACCENTS = /[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]/g;
const FILLERS = /^(a|an|and|are|can|do|does|for|how|i|in|is|it|my|of|on|the|to|what|with)$/i;

/** A word in lower case, without accents or the commonest English endings. */
function termOf(word) {
  const plain = word.normalize("NFKD").replace(ACCENTS, "").toLowerCase();
  return plain
    .replace(/(?<=..)ie[sd]$/, "y")
    .replace(/(?<=..[^su])s$/, "")
    .replace(/(?<=...)(ing|ed|e)$/, "")
    .replace(/(?<=..)([^aeiou\d])\1$/, "$1");
}

const knownTerms = new Map();

function termsOf(text) {
  return (text.match(WORD) ?? []).map((word) => {
    if (!knownTerms.has(word)) knownTerms.set(word, termOf(word));
    return knownTerms.get(word);
  });
}

export class SectionIndex {
  /** For each term, its weight in each section that holds it. */
  #postings = new Map();

  constructor(sections) {
    this.size = sections.length;
    const texts = sections.map((section) => termsOf(section.text));
    const usualLength = texts.reduce((sum, terms) => sum + terms.length, 1) / sections.length;
    sections.forEach((section, number) => {
      const length = 1 - LENGTH_PENALTY + (LENGTH_PENALTY * texts[number].length) / usualLength;
      this.#add(section, texts[number], 1 / length);
      this.#add(section, new Set(termsOf(section.title)), IN_TITLE);
      this.#add(section, new Set(termsOf(section.heading || section.title)), IN_HEADING);
    });
  }

  #add(section, terms, weight) {
    for (const term of terms) {
      if (!this.#postings.has(term)) this.#postings.set(term, new Map());
      const weights = this.#postings.get(term);
      weights.set(section, (weights.get(section) ?? 0) + weight);
    }
  }

  /** The sections with all of the words; failing that, those with the most of them. */
  search(query) {
    const wanted = queryTerms(query);
    const found = new Map();
    for (const term of wanted) {
      const weights = this.#weightsOf(term);
      const rarity = Math.log(1 + (this.size - weights.size + 0.5) / (weights.size + 0.5));
      for (const [section, weight] of weights) {
        const match = found.get(section) ?? { section, terms: 0, score: 0 };
        match.terms += 1;
        match.score += (rarity * weight) / (weight + SATURATION);
        found.set(section, match);
      }
    }
    const most = [...found.values()].reduce((best, { terms }) => Math.max(best, terms), 0);
    const matches = [...found.values()].filter(({ terms }) => terms === most);
    const typed = query.trim().toLowerCase();
    for (const match of matches) {
      const { heading, title, text } = match.section;
      if (`${heading || title} ${text}`.toLowerCase().includes(typed)) match.score *= AS_TYPED;
      if (`${queryTerms(heading || title)}` === `${wanted}`) match.score *= AS_NAME;
    }
    matches.sort((one, other) => other.score - one.score);
    return { sections: matches.map(({ section }) => section), partial: most < wanted.length };
  }

  #weightsOf(wanted) {
    const weights = new Map();
    for (const [term, postings] of this.#postings) {
      if (!isMatch(term, wanted)) continue;
      for (const [section, weight] of postings) {
        const share = term === wanted ? weight : weight * AS_PREFIX;
        weights.set(section, Math.max(weights.get(section) ?? 0, share));
      }
    }
    return weights;
  }
}

function queryTerms(query) {
  const words = query.match(WORD) ?? [];
  const telling = words.filter((word) => !FILLERS.test(word));
  return [...new Set((telling.length ? telling : words).map(termOf))];
}

/** The word that is being typed may have stopped halfway through an ending: `runni`. */
function isMatch(term, wanted) {
  if (term === wanted || (wanted.length > 1 && term.startsWith(wanted))) return true;
  return term.length > 2 && wanted.startsWith(term) && /^.?in?$/.test(wanted.slice(term.length));
}

/** Where the words of `text` that match the query are, as `{start, end, term}`. */
export function matchesIn(text, query) {
  const wanted = queryTerms(query);
  return [...text.matchAll(WORD)].flatMap((word) => {
    const term = wanted.find((each) => isMatch(termsOf(word[0])[0], each));
    return term ? [{ start: word.index, end: word.index + word[0].length, term }] : [];
  });
}

/** The short piece of `text` that holds most of the query's words. */
export function excerptOf(text, query) {
  const MOST_COMPARED = 200;
  const matches = matchesIn(text, query).slice(0, MOST_COMPARED);
  const worth = ({ start }) => {
    const end = start + EXCERPT_LENGTH - EXCERPT_BEFORE;
    const near = matches.filter((each) => each.start >= start && each.end <= end);
    return new Set(near.map(({ term }) => term)).size;
  };
  const best = matches.toSorted((one, other) => worth(other) - worth(one))[0];
  const start = Math.max(0, (best?.start ?? 0) - EXCERPT_BEFORE);
  let excerpt = text.slice(start, start + EXCERPT_LENGTH);
  if (start) excerpt = `…${excerpt.replace(/^\S{0,20} /, "")}`;
  if (start + EXCERPT_LENGTH < text.length) excerpt = `${excerpt.replace(/ \S{0,20}$/, "")}…`;
  return excerpt;
}
