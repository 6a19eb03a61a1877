import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Jvm } from '../discovery/inspect.ts';
import { flagState, optionValue } from '../discovery/java-arguments.ts';
import { isRunning } from '../discovery/proc.ts';
import { openInProcess } from '../discovery/process-files.ts';
import { attempt, type Folder, type Handle } from '../folder.ts';

export interface Death {
  /** A sentence with no full stop. It holds none of the JVM's arguments or environment, which the crash log does. */
  cause: string;
  crashLog?: { path: string; content: Buffer };
}

/** A thread that crashed during the attach may take a moment to end the JVM. */
const WATCH_MS = 1000;
const CRASH_REPORT_MS = 10_000;
/** The times of files come from a coarser clock. */
const CLOCK_SLACK_MS = 100;
const MAX_CRASH_LOG_BYTES = 4 << 20;
const NO_LOG_FLAGS = ['SuppressFatalErrorMessage', 'ErrorFileToStderr', 'ErrorFileToStdout'];

function causeIn(crashLog: Buffer): string {
  const header = crashLog.toString('utf8', 0, 8192);
  const signal = /^# +(SIG[A-Z]+|Internal Error|Out of Memory Error)/m.exec(header)?.[1];
  const frame = /^# Problematic frame:\n# +(.{1,200})/m.exec(header)?.[1].replace(/\s+/g, ' ');
  return `It crashed${signal ? ` with ${signal}` : ''}${frame ? ` in ${frame}` : ''}`;
}

/** Tells whether an attach killed a JVM. Made before the attach, since a container's files go out of reach with it. */
export class DeathWatch {
  private readonly startMs = Date.now() - CLOCK_SLACK_MS;
  private readonly crashLogPlaces: { folder?: Folder; path: string }[];
  /** A JVM deletes this file when it exits or crashes, but not when it is killed. */
  private readonly perfData?: Handle;

  constructor(private readonly jvm: Jvm) {
    const { pid, innerPid, options, tmpFolder, perfDataPath } = jvm;
    const chosen = optionValue(options, '-XX:ErrorFile=').replace(/%[p%]/g, (code) =>
      code === '%p' ? `${innerPid}` : '%',
    );
    const usual = `hs_err_pid${innerPid}.log`;
    const openFolderOf = (path: string): Folder => openInProcess(pid, dirname(path));
    this.crashLogPlaces = [chosen, usual, `${tmpFolder}/${usual}`]
      .filter(Boolean)
      .map((path) => ({ folder: attempt(() => openFolderOf(path)), path }));
    if (!perfDataPath) return;
    this.perfData = attempt(() => openFolderOf(perfDataPath).use((folder) => folder.entry(basename(perfDataPath))));
  }

  /** Call it once the attach is over. Nothing if the JVM lives, or has exited of its own accord. */
  async death(): Promise<Death | undefined> {
    await this.awaitEnd(WATCH_MS);
    if (this.readCrashLog()) await this.awaitEnd(CRASH_REPORT_MS);
    const crashLog = this.readCrashLog();
    if (crashLog) return { cause: causeIn(crashLog.content), crashLog };
    if (isRunning(this.jvm)) return undefined;
    const wouldShowCrash =
      this.crashLogPlaces.every(({ folder }) => folder) &&
      !NO_LOG_FLAGS.some((flag) => flagState(this.jvm.options, flag));
    if (wouldShowCrash && this.perfData?.stats().nlink === 0) return undefined;
    return { cause: 'It ended with no crash log that could be found. It may have been killed, as for want of memory' };
  }

  close(): void {
    for (const { folder } of this.crashLogPlaces) folder?.close();
    this.perfData?.close();
  }

  private async awaitEnd(limitMs: number): Promise<void> {
    const endMs = performance.now() + limitMs;
    while (isRunning(this.jvm) && performance.now() < endMs) await sleep(25);
  }

  private readCrashLog(): Death['crashLog'] {
    for (const { folder, path } of this.crashLogPlaces) {
      const content = attempt(() =>
        folder?.entry(basename(path)).use((file) => {
          const { uid, mtimeMs } = file.stats();
          return uid === this.jvm.uid && mtimeMs >= this.startMs ? file.readStart(MAX_CRASH_LOG_BYTES) : undefined;
        }),
      );
      if (content) return { path, content };
    }
    return undefined;
  }
}
