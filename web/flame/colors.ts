import type { FrameKind } from '../../profile/model.ts';
import { isJava, isJdk, packageOf } from '../../profile/packages.ts';
import { hashText } from '../lib/hash.ts';
import type { Theme } from '../lib/theme.ts';
import type { FlameTree } from './flame-tree.ts';

export type ColorBy = 'package' | 'kind';

/** Frames that share a colour. The colour depends on the name alone, so it is the same in every graph. */
export interface ColorGroup {
  name: string;
  color: string;
}

export type Tint = [hue: number, chroma: number, lightnessShift: number];

const TAG: [name: string, tint: Tint] = ['Tag', [300, 0.08, 0]];
const KINDS: Partial<Record<FrameKind, [name: string, tint: Tint]>> = {
  java: ['Java', [150, 0.1, 0]],
  native: ['Native', [15, 0.085, -0.03]],
  jvm: ['JVM', [92, 0.06, 0.03]],
  kernel: ['Kernel', [55, 0.12, -0.02]],
  marker: ['Missing frames', [350, 0.025, -0.04]],
  thread: ['Thread pool', [260, 0.008, 0.02]],
  class: ['Class', [300, 0.08, 0]],
  unknown: ['Other', [70, 0.03, 0]],
};
// Blue is left to the JDK, which is kept quiet so that a service's own code and its libraries stand out.
const PACKAGE_HUES = [40, 52, 64, 76, 135, 150, 165, 180, 198, 300, 320, 345];

export function colorOf([hue, chroma, shift]: Tint, theme: Theme): string {
  return `oklch(${(theme === 'dark' ? 0.74 : 0.86) + shift} ${chroma} ${hue})`;
}

function packageTint(name: string): Tint {
  const hash = hashText(name);
  const shift = (((hash >>> 8) % 3) - 1) * 0.03;
  if (isJdk(name)) return [232 + (hash % 4) * 11, 0.035 + ((hash >>> 16) % 3) * 0.012, shift];
  return [PACKAGE_HUES[hash % PACKAGE_HUES.length], 0.095, shift];
}

/** Gives the group of each node in a tree, working it out when first asked. */
export function colorGroups(tree: FlameTree, colorBy: ColorBy, theme: Theme): (node: number) => ColorGroup {
  const { names, kinds } = tree.answer;
  const byNameIndex = new Array<ColorGroup | undefined>(names.length);
  const groups = new Map<string, ColorGroup>();
  function find(nameIndex: number): ColorGroup {
    const kind = isJava(names[nameIndex], kinds[nameIndex]) ? 'java' : kinds[nameIndex];
    const isPackage = colorBy === 'package' && kind === 'java';
    const [kindName, kindTint] = KINDS[kind] ?? TAG;
    const name = isPackage ? packageOf(names[nameIndex], kind) : kindName;
    const group = groups.get(name) ?? { name, color: colorOf(isPackage ? packageTint(name) : kindTint, theme) };
    groups.set(name, group);
    return group;
  }
  return (node) => (byNameIndex[tree.nameIndex[node]] ??= find(tree.nameIndex[node]));
}
