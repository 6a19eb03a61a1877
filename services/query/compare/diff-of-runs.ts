import { LEAST_RUNS } from '../../../profile/compare/gate-verdict.ts';
import { compareRuns, type Run, type RunComparison } from '../../../profile/compare/runs.ts';
import type { Grouper } from '../../../profile/grouping.ts';
import { sum } from '../../../profile/model.ts';
import { parsePrefixes } from '../../../profile/packages.ts';
import { sumCounts } from '../../../store/counts.ts';
import { figuresOf } from '../../../store/selection/basis.ts';
import type { Scope } from '../../../store/selection/scope.ts';
import type { DiffAnswer, DiffQuery, DiffSide } from '../api/diff-schema.ts';
import { describeChanges, describeTotal } from './change-rows.ts';

/** The runs of a job, from files or from the store. */
export interface RunSide {
  scope: Scope;
  runs: Run[];
}

const runCount = ({ runs }: RunSide): string => `${runs.length} run${runs.length === 1 ? '' : 's'}`;

function doubtsOf({ regression, measures }: RunComparison): string[] {
  if (regression?.blindSpot) return [regression.blindSpot];
  const hasFewerBytes = measures.some(({ unit, verdict }) => unit === 'bytes' && verdict === 'less');
  const isAsLong = measures.some(({ name, verdict }) => name === 'Elapsed' && verdict === 'noise');
  return hasFewerBytes && isAsLong
    ? ['The query allocated less in the same time. If this job runs for a fixed time, it has become slower.']
    : [];
}

export async function diffOfRuns(
  sides: RunSide[],
  grouper: Grouper,
  parameters: Pick<DiffQuery, 'search' | 'limit' | 'ownPackages'>,
): Promise<DiffAnswer> {
  const { type, unit } = sides[0].scope;
  const compared = await compareRuns(
    sides.map(({ runs }) => runs),
    type,
    grouper,
    parsePrefixes(parameters.ownPackages ?? ''),
  );
  const [base, query] = sides.map(({ scope, runs }, side): DiffSide => {
    const { weight, samples } = compared.sides[side];
    const counts = { ...sumCounts(), weight, samples: Math.round(samples) };
    const jvms = sum(runs.map((run) => run.jvms));
    return {
      // A wider range adds nothing to a run.
      ...figuresOf(scope, { counts, total: weight }, 'Add runs.'),
      warmUpWeight: 0,
      jvms,
      observedJvms: jvms,
      rate: weight / runs.length,
      isEstimate: false,
    };
  });
  const counted = `${runCount(sides[1])} against ${runCount(sides[0])}`;
  const whyNot = compared.total
    ? `Telling change from noise takes ${LEAST_RUNS} runs a side, and this is ${counted}.`
    : `One side has no ${type} that is kept, so there are no shares to compare.`;
  const jit = type === 'cpu' ? ", and the JIT's CPU is set apart" : '';
  return {
    type,
    unit,
    per: 'run',
    method: compared.isJudged ? 'runs' : 'none',
    reason: compared.isJudged ? `Whole runs are compared: ${counted}. Each one's JVMs are added up${jit}.` : whyNot,
    warnings: [
      ...base.warnings.map((text) => `Base: ${text}`),
      ...query.warnings.map((text) => `Query: ${text}`),
      ...doubtsOf(compared),
    ],
    base,
    query,
    warmUpMs: 0,
    scale: compared.scale,
    total: compared.total && describeTotal(compared.total),
    regression: compared.regression,
    runs: {
      base: sides[0].runs.length,
      query: sides[1].runs.length,
      margin: compared.margin,
      measures: compared.measures.map(({ name, unit, base, query, ...change }) => ({
        name,
        unit,
        base,
        query,
        ...describeTotal(change),
      })),
    },
    ...describeChanges(compared, { base, query }, grouper, parameters),
  };
}
