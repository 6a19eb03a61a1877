import { type Run, type Stack, stacksOf } from './profiled-run.ts';

/** For each endpoint, the requests and errors in a run's windows of requests. */
export function requestCounts(run: Pick<Run, 'folder'>): Record<string, { requests: number; errors: number }> {
  const counts: ReturnType<typeof requestCounts> = {};
  for (const { names, labels, count } of stacksOf(run, 'requests')) {
    counts[labels.endpoint] ??= { requests: 0, errors: 0 };
    if (names[0].endsWith(' ns]')) counts[labels.endpoint].requests += count;
    if (names[0] === '[failed]') counts[labels.endpoint].errors += count;
  }
  return counts;
}

/** The weight of the stacks that hold a function, by the value of a tag. Those without the tag are under "". */
export function weightsByTag(stacks: Stack[], name: string, tag = 'endpoint'): Record<string, number> {
  const weights: Record<string, number> = {};
  for (const { names, labels, nanos } of stacks) {
    const value = labels[tag] ?? '';
    if (names.includes(name)) weights[value] = (weights[value] ?? 0) + nanos;
  }
  return weights;
}
