import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../../profile/errors.ts';
import { holdsSocket, isRunning, type ProcessId } from '../discovery/proc.ts';
import { attempt, causeOf, type Folder } from '../folder.ts';
import { whyNotSignal } from './obstacles.ts';

export type AttachTarget = ProcessId & { innerPid: number; tmpFolder: string };

const MAX_ARGUMENT_BYTES = 1024;
const MAX_REPLY_LENGTH = 8192;
const LISTENER_TIMEOUT_MS = 15_000;

const TRY_LATER = 5;
/** By what `Agent_OnAttach` returns; see docs/spool.md. */
const REFUSALS = new Map([
  [1, 'The agent refused its options'],
  [2, 'An agent already runs in it'],
  [3, 'The agent cannot write its spool'],
  [4, 'The agent cannot sample it in the mode asked for'],
  [TRY_LATER, 'Native threads kept joining it, so it was not safe to start the agent'],
]);

async function connectToListener(tmp: Folder, { pid, innerPid }: AttachTarget): Promise<Socket | undefined> {
  // Containers that share a /tmp can each run a JVM with this pid.
  if (holdsSocket(pid, `/.java_pid${innerPid}`) === false) return undefined;
  const entry = attempt(() => tmp.entry(`.java_pid${innerPid}`));
  if (!entry) return undefined;
  try {
    const stats = entry.stats();
    if (!stats.isSocket() || stats.uid !== process.geteuid?.()) return undefined;
    const socket = connect(entry.path);
    await once(socket, 'connect');
    return socket;
  } catch {
    // An earlier process with this pid left the socket, or the JVM is just making it.
    return undefined;
  } finally {
    entry.close();
  }
}

/** HotSpot starts its listener on SIGQUIT if it finds a trigger file. Without one it would print a thread dump. */
async function startListener(tmp: Folder, target: AttachTarget, onSignal: () => void): Promise<Socket> {
  const { tmpFolder } = target;
  const trigger = `.attach_pid${target.innerPid}`;
  try {
    tmp.remove(trigger);
    closeSync(openSync(tmp.pathOf(trigger), 'wx', 0o600));
  } catch (error) {
    throw new UserError(`Its ${tmpFolder} cannot be written (${causeOf(error)}). Start it with -agentpath instead`);
  }
  try {
    if (tmp.entry(trigger).use((file) => file.stats().uid) !== process.geteuid?.()) {
      throw new UserError(`Its ${tmpFolder} changes the owner of new files. Start it with -agentpath instead`);
    }
    const notReady = whyNotSignal(target);
    if (notReady) throw new UserError(notReady, 'unavailable');
    onSignal();
    process.kill(target.pid, 'SIGQUIT');
    for (const startMs = performance.now(); performance.now() - startMs < LISTENER_TIMEOUT_MS; await sleep(25)) {
      const socket = await connectToListener(tmp, target);
      if (socket) return socket;
      if (!isRunning(target)) throw new UserError('It has ended');
    }
    throw new UserError(
      `It did not open its attach socket. If that was deleted from ${tmpFolder}, only a restart helps`,
    );
  } finally {
    attempt(() => tmp.remove(trigger));
  }
}

/** A status line, then the agent's result: a bare number on JDK 8, `return code: N` later, or the text of an error. */
export function checkLoadReply(reply: string): void {
  if (reply === '') throw new UserError('It closed the connection with no answer');
  const [status, ...lines] = reply.trim().split('\n');
  const code = /^(?:return code: )?(-?\d+)$/.exec(lines[0] ?? '')?.[1];
  if (status === '0' && code === '0') return;
  const refusal = REFUSALS.get(Number(code));
  const kind = Number(code) === TRY_LATER ? 'unavailable' : 'invalid';
  if (refusal) throw new UserError(`${refusal}; the JVM's stderr has the details`, kind);
  const said = (lines.join(' ') || `status ${status}`).slice(0, 300);
  throw new UserError(`It could not load the agent, and said ${JSON.stringify(said)}`);
}

/** Loads an agent through HotSpot's attach protocol. This process must have the JVM's user and group ids. */
export async function loadAgent(
  tmp: Folder,
  target: AttachTarget,
  library: string,
  options: string,
  onReach: () => void,
): Promise<void> {
  if (Buffer.byteLength(options) >= MAX_ARGUMENT_BYTES) {
    throw new UserError(`The agent's options pass the ${MAX_ARGUMENT_BYTES} bytes that a JVM takes. Use fewer labels`);
  }
  const socket = (await connectToListener(tmp, target)) ?? (await startListener(tmp, target, onReach));
  onReach();
  socket.write(`${['1', 'load', library, 'true', options].join('\0')}\0`);
  let reply = '';
  for await (const chunk of socket.setEncoding('utf8')) {
    reply += chunk;
    if (reply.length > MAX_REPLY_LENGTH) break;
  }
  checkLoadReply(reply);
}
