import { resolve } from 'node:path';
import type { Run } from '../../profile/compare/runs.ts';
import { UserError } from '../../profile/errors.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { Grouper } from '../../profile/grouping.ts';
import { Narrower } from '../../profile/narrowing.ts';
import { isSnapshot } from '../../profile/profile-types.ts';
import { THREAD_STATE_TAG } from '../../profile/tags.ts';
import type { DiffAnswer, DiffQuery } from '../../services/query/api/diff-schema.ts';
import { diffOfRuns } from '../../services/query/compare/diff-of-runs.ts';
import {
  checkFunctionIn,
  detailFor,
  type ProfileFile,
  queryOfFiles,
  readProfileFile,
  scopeOf,
  stacksIn,
  unitIn,
} from '../views/profile-files.ts';

function checkRuns(sides: ProfileFile[][]): void {
  const failed = sides.flat().find(({ run }) => run && run.exitCode !== 0);
  if (failed) {
    throw new UserError(
      `${failed.path}: its command ended with code ${failed.run?.exitCode}, so it may not have done all its work. Record it again.`,
    );
  }
  const runs = sides
    .flat()
    .map(({ path, startMs, durationMs }) => (startMs > 0 ? `${startMs}+${durationMs}` : resolve(path)));
  const twin = sides.flat().find((_, index) => runs.indexOf(runs[index]) < index);
  if (twin)
    throw new UserError(
      `${twin.path}: this run is given twice, which would hide the differences between runs. Give each once.`,
    );
}

export async function diffFiles(basePaths: string[], paths: string[], parameters: DiffQuery): Promise<DiffAnswer> {
  if (basePaths.length === 0 || paths.length === 0)
    throw new UserError('Give the runs of both sides, with --base-file and --file.');
  return diffRunFiles(
    [basePaths, paths].map((side) => side.map(readProfileFile)),
    parameters,
  );
}

/** Each file is one run. */
export async function diffRunFiles(sides: ProfileFile[][], parameters: DiffQuery): Promise<DiffAnswer> {
  const { type, matchers } = queryOfFiles(parameters.query, parameters);
  if (isSnapshot(type))
    throw new UserError(`The type ${type} holds snapshots, which do not add up over a run. Compare alloc.`);
  checkRuns(sides);
  const unit = unitIn(sides.flat(), type);
  checkFunctionIn(sides.flat(), parameters.focus);
  const { by = 'function' } = parameters;
  const table = new FrameTable();
  // Only wall time has states. Selecting one must not empty the run's CPU, which tells whether its work is fixed.
  const ofOthers = matchers.filter(({ tag }) => tag !== THREAD_STATE_TAG);
  const queries = [
    { type, matchers },
    ...['cpu', 'alloc'].filter((each) => each !== type).map((each) => ({ type: each, matchers: ofOthers })),
  ];
  const runOf = (file: ProfileFile): Run => ({
    jvms: file.run?.jvms ?? 1,
    elapsedMs: file.durationMs,
    byType: new Map(queries.map((query) => [query.type, stacksIn([file], query, table, detailFor(by))])),
  });
  const answer = await diffOfRuns(
    sides.map((files) => ({ scope: scopeOf(files, type, unit), runs: files.map(runOf) })),
    new Grouper(table, new Narrower(table, parameters, async () => {}), by),
    parameters,
  );
  if (sides.flat().some(({ run }) => !run))
    answer.warnings.push(
      'Not every file is from "fleetflame record". Each is taken for one whole run of the same work.',
    );
  return answer;
}
