import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { AGENT_PATH, type Jvm } from '../support/jvm.ts';

/**
 * Loads the agent into a JVM of ours that has reached main(), without the daemon. Returns what Agent_OnAttach
 * returned, or undefined if the JVM ended first.
 */
export async function attach(jvm: Jvm, options: string, library = AGENT_PATH): Promise<number | undefined> {
  const socket = `/tmp/.java_pid${jvm.pid}`;
  const trigger = `/tmp/.attach_pid${jvm.pid}`;
  const isRunning = (): boolean => jvm.child.exitCode === null && jvm.child.signalCode === null;
  if (!existsSync(socket)) {
    writeFileSync(trigger, '');
    jvm.child.kill('SIGQUIT');
    while (isRunning() && !existsSync(socket)) await sleep(5);
    rmSync(trigger);
  }
  const connection = connect(socket);
  connection.write(`1\0load\0${library}\0true\0${options}\0`);
  const code = /^-?\d+\n(?:return code: )?(\d+)/.exec(await text(connection).catch(() => ''))?.[1];
  return code === undefined ? undefined : Number(code);
}
