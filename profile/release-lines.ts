import { groupBy } from './lists.ts';
import { sum } from './model.ts';

export interface LineCost {
  line?: number;
  self: number;
  total: number;
}

/** One function's lines in one release. */
type Lines<Row> = Map<number | undefined, Row>;

/** Lines with this share of a function matter, and chance hides them from so many samples once in twenty times. */
const NOTABLE_SHARE = 0.05;
const EXPECTED_SAMPLES = 3;

const weightOf = (rows: Iterable<LineCost>): number => sum(Array.from(rows, ({ total }) => total));

/** Samples do not say whether a function moved, but then each release has lines that the other lacks. */
function agree(first: Lines<LineCost>, second: Lines<LineCost>, sampleWeight: number): boolean {
  const lacks = [
    [first, second],
    [second, first],
  ].map(([one, other]) => ({
    share: weightOf([...one.values()].filter(({ line }) => !other.has(line))) / weightOf(one.values()),
    samples: weightOf(other.values()) / sampleWeight,
  }));
  if (lacks.every(({ share }) => share >= 1 / 2)) return false;
  return lacks.every(({ share, samples }) => share < NOTABLE_SHARE || share * samples < EXPECTED_SAMPLES);
}

/**
 * Takes the rows of one function, newest release first, and adds up those of the releases whose lines agree. If they
 * do not all agree, each sum keeps the `version` of its newest release. `sampleWeight` is that of a usual sample.
 */
export function joinReleases<Row extends LineCost & { version?: string }>(rows: Row[], sampleWeight: number): Row[] {
  const layouts: { version?: string; lines: Lines<Row> }[] = [];
  for (const [version, ofRelease] of groupBy(rows, (row) => row.version)) {
    const lines = new Map(ofRelease.map((row) => [row.line, row]));
    const same = layouts.find((layout) => agree(layout.lines, lines, sampleWeight));
    if (!same) layouts.push({ version, lines });
    for (const row of same ? ofRelease : []) {
      const { self = 0, total = 0 } = same?.lines.get(row.line) ?? {};
      same?.lines.set(row.line, { ...row, self: self + row.self, total: total + row.total });
    }
  }
  return layouts.flatMap(({ version, lines }) =>
    Array.from(lines.values(), (row) => ({ ...row, version: layouts.length > 1 ? version : undefined })),
  );
}
