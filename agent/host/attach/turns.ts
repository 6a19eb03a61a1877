import type { Log } from '../../../runtime/log.ts';
import type { Jvm } from '../discovery/inspect.ts';
import { attempt, causeOf, type Folder } from '../folder.ts';
import { keepForInspection } from '../outbox/set-aside.ts';
import { StateFile } from '../state-file.ts';
import type { AttachRequestInit } from '../stream/session.ts';
import type { Death } from './death-watch.ts';

interface UnreportedDeath {
  service: string;
  death: { pid: number; javaVersion: string; evidence: string };
}

/** A daemon's part in the fleet's turns to attach; see `AttachRequest` in the protocol. */
export class AttachTurns {
  private readonly file: StateFile<{ unreported: UnreportedDeath[] }>;
  private isReporting = false;

  constructor(
    private readonly state: Folder,
    private readonly request: (request: AttachRequestInit) => Promise<string>,
    private readonly log: Log,
  ) {
    this.file = new StateFile(state, 'attach-deaths.json', { unreported: [] as UnreportedDeath[] }, log);
  }

  /** Resolves with why this daemon may not attach to the service now, or with empty text once it has the turn. */
  async take(service: string): Promise<string> {
    const unreported = this.file.state.unreported.find((each) => each.service === service);
    if (unreported) return `Not attached, since JVM ${unreported.death.pid} of this service died during an attach here`;
    return this.request({ service });
  }

  async end({ service, pid, javaVersion }: Jvm, death?: Death): Promise<void> {
    if (!death) {
      await this.request({ service, endsTurn: true });
      return;
    }
    const copy = death.crashLog && this.keepCrashLog(pid, death.crashLog.content);
    const evidence = `${death.cause}.${copy ? ` Its crash log is kept as ${copy}.` : ''}`;
    this.log.error(
      `JVM ${pid} of ${service} died during an attach. ${evidence} No daemon attaches to that service again until "fleetflame allow-attach" says so.`,
    );
    this.file.state.unreported.push({ service, death: { pid, javaVersion, evidence } });
    this.save();
    await this.reportDeaths();
  }

  /** Tells the server of the deaths that it has not confirmed. */
  async reportDeaths(): Promise<void> {
    if (this.isReporting) return;
    this.isReporting = true;
    const { state } = this.file;
    for (const reported of state.unreported) {
      if (await this.request({ ...reported, endsTurn: true })) continue;
      state.unreported = state.unreported.filter((each) => each !== reported);
      this.save();
    }
    this.isReporting = false;
  }

  private keepCrashLog(pid: number, content: Buffer): string | undefined {
    const name = `hs_err_pid${pid}-${Date.now()}.log`;
    return attempt(() =>
      this.state.privateFolder('crash-logs').use((folder) => {
        keepForInspection(folder, name, content);
        return `${folder.shownPath}/${name}`;
      }),
    );
  }

  private save(): void {
    try {
      this.file.save();
    } catch (error) {
      this.log.error(`Deaths during an attach will not outlast a restart: ${causeOf(error)}`);
    }
  }
}
