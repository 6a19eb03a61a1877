import { type FrameKind, isTag, tagValue } from '../../profile/model.ts';
import { printable } from '../../profile/printable.ts';
import { splitName } from '../lib/frame-names.ts';

const PACKAGE_GAP_PX = 8;

export interface Label {
  text: string;
  /** The package, and how far after the text's start it goes, if both fit. */
  after?: { text: string; atPx: number };
}

/** The longest start of `head` that fits with an ellipsis and `tail` after it. */
function shortened(head: string, tail: string, roomPx: number, widthOf: (text: string) => number): string {
  let leftPx = roomPx - widthOf(`…${tail}`);
  let start = '';
  for (const letter of head) {
    leftPx -= widthOf(letter);
    if (leftPx < 0) break;
    start += letter;
  }
  return `${start}…${tail}`;
}

/** Class and method, then the package if there is room. In a frame too narrow for both, the method is kept longest. */
export function fitLabel(name: string, kind: FrameKind, roomPx: number, widthOf: (text: string) => number): Label {
  const { short, packageName, method } = splitName(printable(name), kind);
  const atPx = widthOf(short) + PACKAGE_GAP_PX;
  if (packageName && atPx + widthOf(packageName) <= roomPx) return { text: short, after: { text: packageName, atPx } };
  if (atPx - PACKAGE_GAP_PX <= roomPx) return { text: short };
  const last = method || (isTag(kind) ? tagValue({ name: short, kind, file: '' }) : short);
  if (method && widthOf(`…${method}`) <= roomPx)
    return { text: shortened(short.slice(0, -method.length).replace(/(\.|::)$/, ''), method, roomPx, widthOf) };
  return { text: widthOf(last) <= roomPx ? last : shortened(last, '', roomPx, widthOf) };
}
