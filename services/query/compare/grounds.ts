import type { Method } from '../../../profile/compare/comparison.ts';
import { areEnough, LEAST_BLOCKS, LEAST_JVMS } from '../../../profile/compare/design.ts';
import { ASSUMED_SPREAD } from '../../../profile/compare/noise.ts';
import { formatPercent } from '../../../profile/compare/wording.ts';
import { MODE_LABEL } from '../../../profile/labels.ts';
import { isSnapshot } from '../../../profile/profile-types.ts';
import { SECOND_MS } from '../../../profile/time.ts';
import type { Census } from '../../../store/compare/census.ts';
import { isTimed, type ReadSide } from '../../../store/compare/side-reader.ts';
import { LEAST_SHARE } from '../../../store/instance-totals.ts';
import type { Figures } from '../../../store/selection/basis.ts';
import { hasJvmDetail, hasWindows } from '../../../store/selection/scope.ts';
import type { Selection } from '../../../store/selection/selection.ts';

export interface NamedSide {
  name: 'base' | 'query';
  selection: Selection;
  census: Census;
  /** With those that are all warm-up. */
  allJvms: number;
  read: ReadSide;
  basis: Figures;
}

const jvmCount = (count: number): string => `${count.toLocaleString('en')} JVM${count === 1 ? '' : 's'}`;
const seconds = (timeMs: number): string =>
  `${Number((timeMs / SECOND_MS).toFixed(timeMs < 10 * SECOND_MS ? 1 : 0))} s`;

function whyNotJudged(sides: NamedSide[], method: Method): string | undefined {
  for (const { name, selection, census, read } of sides) {
    if (read.counts.weight === 0 && census.warmUp.size > 0) {
      return `The ${name}'s JVMs are all in their first ${seconds(census.warmUpMs)}, which are left out. Wait, or shorten the warm-up.`;
    }
    if (read.counts.weight === 0 && census.quietMs.length > 0) {
      return `The ${name}'s JVMs ran but recorded no ${selection.type}, so there are no shares to compare.`;
    }
    if (read.counts.weight === 0) return `The ${name} has no samples. Check its selector and its range.`;
    if (read.total === 0) return `None of the ${name}'s stacks is in that pool or holds that function.`;
    if (!hasJvmDetail(selection)) return `The ${name}'s data by JVM has expired, so noise cannot be told from change.`;
    if (!selection.merger.isPlain && !hasWindows(selection)) {
      return `The ${name}'s windows have expired, and what is kept of each JVM can be neither narrowed nor grouped.`;
    }
  }
  const { type } = sides[0].selection;
  if (isSnapshot(type))
    return `The type ${type} holds snapshots, which are not judged: each depends on the one before.`;
  const modes = [...new Set(sides.flatMap(({ basis }) => basis.modes))];
  if (modes.length > 1) {
    return `Sampling modes differ (${modes.join(', ')}), and they blame different code. Select one with ${MODE_LABEL} on both sides.`;
  }
  const reads = sides.map(({ read }) => read);
  if (areEnough(reads, method)) return undefined;
  return `There is too little to tell noise from change. That takes ${LEAST_JVMS} JVMs in all (label instance) with like loads, or ${LEAST_BLOCKS} windows or files on each side.`;
}

/** Whether the sides can be judged by the method that their JVMs call for, and what to tell the reader. */
export function groundsOf(sides: NamedSide[], method: Method, historyJvms = 0): { method: Method; reason: string } {
  const obstacle = whyNotJudged(sides, method);
  if (obstacle) return { method: 'none', reason: obstacle };
  const [base, query] = sides.map(({ census, read }) =>
    read.keptShares.size < census.jvms.length
      ? `${read.keptShares.size} of ${jvmCount(census.jvms.length)}`
      : jvmCount(read.keptShares.size),
  );
  if (method === 'paired')
    return { method, reason: `Both sides are the same ${query}, so each is held against itself, in blocks of time.` };
  const history = historyJvms > 0 ? ` ${historyJvms} other JVMs of the service show how far equal ones differ.` : '';
  if (method === 'jvms') return { method, reason: `Each JVM is one observation: ${query} against ${base}.${history}` };
  const assumed = ` JVMs are assumed to differ by ${ASSUMED_SPREAD * 100}%. A verdict may be one JVM's quirk.`;
  return {
    method,
    reason: `With only ${query} against ${base}, blocks of time are the observations.${history || assumed}`,
  };
}

/** What the shortened warm-up of young JVMs really took away. Only whole windows can go. */
function describeShortWarmUp(sides: NamedSide[]): string {
  const first = `their first ${seconds(sides[0].census.warmUpMs)}`;
  if (sides.every(({ census }) => census.warmUp.size === 0))
    return `These JVMs are young, and no window lies mostly in ${first}, so nothing is left out as warm-up.`;
  const [base, query] = sides.map(({ read }) =>
    formatPercent(read.warmUpWeight / (read.warmUpWeight + read.total || 1)),
  );
  return `These JVMs are young, so only the windows that lie mostly in ${first} are left out as warm-up: ${base} of the base's weight and ${query} of the query's.`;
}

export function warningsOf(sides: NamedSide[], wantedWarmUpMs: number, isByRequest: boolean): string[] {
  const warnings = sides.flatMap(({ name, selection, census, allJvms, read, basis }) => {
    const own = [...basis.warnings];
    const dropped = allJvms - census.jvms.length;
    if (dropped > 0 && dropped < allJvms) {
      own.push(
        `${dropped} of its ${allJvms} JVMs ${dropped === 1 ? 'is' : 'are'} left out whole, with no window after the warm-up of ${seconds(census.warmUpMs)}.`,
      );
    }
    if (census.quietMs.length > 0) {
      own.push(
        `${jvmCount(census.quietMs.length)} recorded no ${selection.type}. That counts as zero in the figures for each JVM, and not at all in the verdicts.`,
      );
    }
    if (read.isEstimate) {
      const omitted = read.observed.omittedShare > 0 ? `, and those under ${LEAST_SHARE * 100}% read low` : '';
      const advice =
        isByRequest || selection.merger.grouper.by === 'line'
          ? 'A shorter range is exact.'
          : 'Selectors on labels that JVMs share are exact.';
      own.push(
        `Functions' figures are estimated from ${read.windows.toLocaleString('en')} of ${read.counts.windows.toLocaleString('en')} windows${omitted}. ${advice}`,
      );
    }
    if (!hasWindows(selection) && census.jvms.some(({ runStartMs }) => (runStartMs ?? 0) >= census.range.fromMs)) {
      own.push('Its windows have expired, so warm-up is left out of the verdicts but not out of the figures.');
    }
    return own.map((warning) => `${name === 'base' ? 'Base' : 'Query'}: ${warning}`);
  });
  if (sides[0].census.warmUpMs < wantedWarmUpMs) warnings.push(describeShortWarmUp(sides));
  const modes = sides.map(({ basis }) => basis.modes.length > 0);
  if (modes[0] !== modes[1] && sides.every(({ basis }) => basis.samples > 0)) {
    warnings.push('One side does not say how it was sampled. Another profiler may blame different code.');
  }
  if (isTimed(sides[0].census) !== isTimed(sides[1].census) && sides.every(({ basis }) => basis.samples > 0)) {
    warnings.push('One side does not say how long it took, so the total sets its files against single windows.');
  }
  return warnings;
}
