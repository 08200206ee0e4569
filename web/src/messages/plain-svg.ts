export const PLAIN_SVG_BYTES = 200_000;

const ELEMENTS = new Set("svg g title desc rect line polyline polygon path circle ellipse text tspan".split(" "));
const ATTRIBUTES = new Set(
  `xmlns version width height viewBox x y dx dy x1 x2 y1 y2 cx cy r rx ry d points transform fill fill-opacity stroke
  stroke-width stroke-linecap stroke-linejoin font-family font-size font-weight text-anchor dominant-baseline`.split(
    /\s+/,
  ),
);
/** In another encoding, a browser could find different tags and attributes in the same bytes. */
const DECLARATION = /^(\xEF\xBB\xBF)?<\?xml version=.1\.0.( encoding=.utf-8.)?( standalone=.(yes|no).)? ?\?>/i;
const TAG = /<\/?([\w]+)((?:\s+[\w-]+=(?:"[^"<]*"|'[^'<]*'))*)\s*\/?>/g;
const ATTRIBUTE = /([\w-]+)=(?:"[^"]*"|'[^']*')/g;
const MOST_TAGS = 3000;

/**
 * Returns whether an SVG holds only shapes and text, so that drawing it takes time in proportion to its size. Filters,
 * references, dashes, styles, animations and entities can each multiply the work.
 */
export function isPlainSvg(svg: string): boolean {
  const body = svg.replace(DECLARATION, "");
  const tags = [...body.matchAll(TAG)];
  const isAllowed = ([, name = "", attributes = ""]: RegExpMatchArray): boolean =>
    ELEMENTS.has(name) && [...attributes.matchAll(ATTRIBUTE)].every(([, key = ""]) => ATTRIBUTES.has(key));
  // Every "<" must begin one of the tags that were checked.
  return (
    tags.length > 0 && tags.length <= MOST_TAGS && tags.length === body.split("<").length - 1 && tags.every(isAllowed)
  );
}
