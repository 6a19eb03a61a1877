import { accessSync, constants, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { causeOf } from '../../agent/host/folder.ts';
import { RunSpool } from '../../agent/host/run-spool.ts';
import { readWholeSpool } from '../../agent/host/spool/whole-spool.ts';
import { UserError } from '../../profile/errors.ts';
import { writeRunFile } from '../../profile/formats/run-file.ts';
import { sum } from '../../profile/model.ts';
import { formatWeight } from '../output/text.ts';
import { checkLaunch, type LaunchFlags, launchProfiled, say, wasStarted } from './launch.ts';

/** No daemon empties the spool while the command runs. */
const SPOOL_LIMIT = 'spool-limit=16g';

/** Before the command runs, which may take an hour. */
function checkWritable(output: string): void {
  if (statSync(output, { throwIfNoEntry: false })?.isFile() === false)
    throw new UserError(`${output} is not a file. Name one with --output, such as run.pb.gz.`);
  try {
    accessSync(dirname(output), constants.W_OK);
  } catch (error) {
    throw new UserError(`Cannot write ${output}: ${causeOf(error)}. Make its folder, or name another file.`);
  }
}

export async function recordCommand(command: string[], flags: LaunchFlags & { output: string }): Promise<void> {
  const { output } = flags;
  checkLaunch(flags);
  checkWritable(output);
  // An earlier run's file must not pass for this one's.
  rmSync(output, { force: true });
  const spool = new RunSpool();
  const settings = { spool: spool.path, options: [SPOOL_LIMIT, flags.options].filter(Boolean).join(',') };
  const startMs = Date.now();
  const exitCode = await launchProfiled(command, settings, flags, () => {});
  const durationMs = Date.now() - startMs;
  const { jvms, profiles, warnings } = readWholeSpool(spool.path);
  process.exitCode = exitCode;
  if (profiles.length === 0) {
    spool.remove();
    if (wasStarted(exitCode))
      say(
        'Nothing was recorded: no JVM started the agent. Unless it says why above, have the command start its own JVMs, not use a daemon.',
      );
    process.exitCode ||= 1;
    return;
  }
  const partial = `${output}.${process.pid}.partial`;
  try {
    writeFileSync(partial, gzipSync(writeRunFile({ startMs, durationMs, profiles }, { jvms, exitCode }, warnings)));
    renameSync(partial, output);
  } catch (error) {
    rmSync(partial, { force: true });
    const rescue = `fleetflame agent --spool ${spool.path}`;
    throw new UserError(`Cannot write ${output}: ${causeOf(error)}. To send the profile to a server, run: ${rescue}`);
  }
  spool.remove();
  for (const warning of warnings) say(warning);
  const cpu = profiles.find(({ type }) => type === 'cpu') ?? profiles[0];
  const weight = `${formatWeight(sum(cpu.profile.weights), cpu.unit)} of ${cpu.type}`;
  say(
    `Recorded ${weight} in ${jvms} JVM${jvms === 1 ? '' : 's'}. See it with: fleetflame top ${cpu.type} --file ${output}`,
  );
}
