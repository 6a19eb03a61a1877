import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agentLibraryPath } from '../../agent/host/agent-options.ts';
import { startDaemon } from '../../agent/host/daemon.ts';
import { compileFleet, FLEET, startFleet } from '../../demo/fleet.ts';
import { createLog, type LogLevel } from '../../runtime/log.ts';
import { runUntilSignal } from '../../runtime/shutdown.ts';
import { startServe } from './serve.ts';

interface DemoFlags {
  httpPort: number;
  grpcPort: number;
  data?: string;
  logLevel: LogLevel;
}

const FLUSH_MS = 3000;
const FIRST_WINDOWS_MS = 10_000;
/** Shorter than usual, so that a finding comes soon after there is enough to go on. */
const SUMMARY_INTERVAL_MS = 5000;

export async function demoCommand(flags: DemoFlags): Promise<void> {
  const library = agentLibraryPath();
  const log = createLog(flags.logLevel);
  await runUntilSignal(async (parts) => {
    const folder = mkdtempSync(join(tmpdir(), 'fleetflame-demo-'));
    parts.add({ stop: async () => rmSync(folder, { recursive: true, force: true }) });
    const [classes, spool] = [join(folder, 'classes'), join(folder, 'spool')];
    console.log(`Starting ${FLEET.length} JVMs, a daemon and a server…`);
    await compileFleet(classes);
    // The JVMs go first: by the time the database is made, their first windows are waiting.
    const fleet = parts.add(startFleet(classes, library, spool, log));
    const server = parts.add(
      await startServe({ ...flags, summaryInterval: SUMMARY_INTERVAL_MS, data: flags.data ?? join(folder, 'data') }),
    );
    const daemon = parts.add(
      await startDaemon({ server: server.grpcAddress, spools: [spool], transient: true, allowProbes: true, log }),
    );
    // And they stop first, so that their last windows are stored.
    parts.add({ stop: () => fleet.stop().then(() => daemon.flush(FLUSH_MS)) });
    // On a busy machine, new windows can come faster than a backlog is stored, so this might never end by itself.
    await daemon.flush(FLUSH_MS, AbortSignal.timeout(FIRST_WINDOWS_MS));
    console.log(`
The dashboard is at ${server.link}

  - Release 2.4.0 of checkout is rolling out, and is slower than 2.3.1. Within a few minutes, Findings says why.
  - One JVM of search has a spike every three minutes. Find its host and its thread pool.
  - Some orders of checkout are slow, searches queue up behind a lock, and images leaks. The manual's guides find each.
  - Count calls, for the Calls page: ${process.argv[1]} rules add '{service_name="search"}' --probe 'shop.search.*' --url ${server.url}
  - Add a program of your own: ${process.argv[1]} run --server ${server.grpcAddress} -- java -jar app.jar

Ctrl-C stops it all.`);
  });
}
