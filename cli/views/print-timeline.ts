import { sum } from '../../profile/model.ts';
import { THREAD_STATE_TAG } from '../../profile/tags.ts';
import { ceilTo, formatTime, SECOND_MS, WINDOW_MS } from '../../profile/time.ts';
import { SPLIT_BY_POOL, type TimelineAnswer, type TimelineQuery } from '../../services/query/api/timeline-schema.ts';
import { printColumns } from '../output/columns.ts';
import { formatRounded, formatWeight } from '../output/text.ts';
import { headlineOf, type Question, type View } from './question.ts';

type TimelineFlags = Omit<TimelineQuery, 'splitBy'> & { by?: string };

const HEIGHTS = '▁▂▃▄▅▆▇█';
const BAR_LENGTH = 40;

/** A series' usual level, and its highest. */
export interface Peak {
  usual: number;
  most: number;
  /** The steps around the highest that are nearer to it than to the usual level. `to` is not included. */
  from: number;
  to: number;
}

/** `isCounted` tells the steps that the usual level is the median of. */
export function peakOf(levels: number[], isCounted: boolean[]): Peak {
  const sorted = levels.filter((_, step) => isCounted[step]).sort((a, b) => a - b);
  const usual = sorted[(sorted.length - 1) >> 1] ?? 0;
  const most = Math.max(...levels);
  const isHigh = (step: number): boolean => levels[step] >= (usual + most) / 2;
  let from = levels.indexOf(most);
  let to = from + 1;
  while (isHigh(from - 1)) from--;
  while (isHigh(to)) to++;
  return { usual, most, from, to };
}

/** Snapshots are levels already, and a file with no duration has no rate. */
const hasRates = ({ averaged, isUntimed }: TimelineAnswer): boolean => !averaged && !isUntimed;

function levelsOf(answer: TimelineAnswer, values: number[]): number[] {
  if (!hasRates(answer)) return values;
  // A step holds whole windows, so one that the range cuts short must not read as a spike.
  const { edgesMs } = answer;
  return values.map((value, step) => (value * SECOND_MS) / ceilTo(edgesMs[step + 1] - edgesMs[step], WINDOW_MS));
}

function formatLevel(answer: TimelineAnswer, level: number): string {
  const { unit } = answer;
  if (!hasRates(answer)) return formatWeight(Math.round(level), unit);
  return `${unit === 'count' ? formatRounded(level) : formatWeight(Math.round(level), unit)}/s`;
}

function printSteps(answer: TimelineAnswer): void {
  const { edgesMs, completeUntilMs, series } = answer;
  const levels = levelsOf(answer, series[0].values);
  const most = Math.max(...levels);
  const rows = levels.map((level, step) => {
    const bar = '█'.repeat(Math.round((BAR_LENGTH * level) / most));
    const remark = edgesMs[step + 1] > completeUntilMs ? ' (still arriving)' : '';
    return [formatTime(edgesMs[step]), formatLevel(answer, level), bar + remark || ' '];
  });
  printColumns(['FROM', 'LEVEL', ' '], rows, 2);
}

/** One row for each series, with the largest rise first. All shapes are to one scale. */
function printSeries(answer: TimelineAnswer, by: string): void {
  const { edgesMs, completeUntilMs, other, unit } = answer;
  const all = [...answer.series, ...(other ? [{ ...other, name: `[${other.count} more]` }] : [])];
  const isCounted = edgesMs
    .slice(1)
    .map((endMs, step) => endMs <= completeUntilMs && sum(all.map(({ values }) => values[step])) > 0);
  const series = all
    .map(({ name, total, values }) => {
      const levels = levelsOf(answer, values);
      return { name, total, levels, ...peakOf(levels, isCounted.includes(true) ? isCounted : values.map(Boolean)) };
    })
    .sort((a, b) => b.most - b.usual - (a.most - a.usual));
  const highest = Math.max(...series.map(({ most }) => most));
  const heightOf = (level: number): string => HEIGHTS[Math.ceil((level / highest) * HEIGHTS.length) - 1] ?? '·';
  const rows = series.map(({ name, total, levels, usual, most, from, to }) => [
    formatWeight(total, unit),
    formatLevel(answer, usual),
    formatLevel(answer, most),
    formatTime(edgesMs[from]),
    formatTime(ceilTo(edgesMs[to], SECOND_MS)),
    levels.map(heightOf).join(''),
    name || `[no ${by}]`,
  ]);
  printColumns(['TOTAL', 'USUAL', 'PEAK', 'PEAK FROM', 'PEAK TO', 'SHAPE', by.toUpperCase()], rows, 3);
}

export async function timeline(question: Question<TimelineFlags>): Promise<View> {
  const { by, ...parameters } = question.parameters;
  const splitBy = by === 'pool' ? SPLIT_BY_POOL : by;
  const showsIdle = by === THREAD_STATE_TAG.name;
  const answer = await question.askAboutWork<TimelineAnswer>('timeline', { ...parameters, splitBy }, showsIdle);
  return {
    answer,
    link: question.linkTo('/explore', answer, { split: splitBy }),
    print() {
      const headline = headlineOf(answer, parameters);
      if (answer.total === 0) return console.log(headline);
      console.log(`${headline}, in steps of ${answer.stepMs / SECOND_MS} s\n`);
      if (by) printSeries(answer, by);
      else printSteps(answer);
    },
  };
}
