import type { Run } from '../../profile/compare/runs.ts';
import { UserError } from '../../profile/errors.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { Grouper } from '../../profile/grouping.ts';
import { Narrower } from '../../profile/narrowing.ts';
import { isSnapshot } from '../../profile/profile-types.ts';
import type { DiffAnswer, DiffQuery } from '../../services/query/api/diff-schema.ts';
import { diffOfRuns } from '../../services/query/compare/diff-of-runs.ts';
import {
  checkFunctionIn,
  type ProfileFile,
  readProfileFile,
  scopeOf,
  stacksIn,
  typeInFiles,
  unitIn,
} from '../views/profile-files.ts';

function checkRuns(sides: ProfileFile[][]): void {
  const failed = sides.flat().find(({ run }) => run && run.exitCode !== 0);
  if (failed) {
    throw new UserError(
      `${failed.path}: its command ended with code ${failed.run?.exitCode}, so it may not have done all its work. Record it again.`,
    );
  }
  const timed = sides.flat().filter(({ startMs }) => startMs > 0);
  const twin = timed.find(
    (file, index) =>
      timed.findIndex((other) => other.startMs === file.startMs && other.durationMs === file.durationMs) < index,
  );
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
  const type = typeInFiles(parameters.query, parameters);
  if (isSnapshot(type))
    throw new UserError(`The type ${type} holds snapshots, which do not add up over a run. Compare alloc.`);
  checkRuns(sides);
  const unit = unitIn(sides.flat(), type);
  checkFunctionIn(sides.flat(), parameters.focus);
  const { by = 'function' } = parameters;
  const table = new FrameTable();
  const runOf = (file: ProfileFile): Run => ({
    jvms: file.run?.jvms ?? 1,
    elapsedMs: file.durationMs,
    byType: new Map([type, 'cpu', 'alloc'].map((each) => [each, stacksIn([file], each, table, by === 'line')])),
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
