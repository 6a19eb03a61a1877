import { destination, type Logger, pino } from 'pino';
import pretty from 'pino-pretty';
import { escapedJson, printableLines } from '../profile/printable.ts';

export type Log = Logger;

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** Logs to stderr: text on a terminal, JSON lines elsewhere. Stdout belongs to a command's result. */
export function createLog(level: LogLevel): Log {
  const stream = process.stderr.isTTY
    ? pretty({ destination: 2, sync: true, singleLine: true, translateTime: 'SYS:HH:MM:ss' })
    : destination({ dest: 2, sync: true });
  // Messages hold names that others chose. On a terminal, an escape would be decoded again before it is shown.
  const streamWrite = process.stderr.isTTY ? printableLines : escapedJson;
  return pino({ level, base: undefined, hooks: { streamWrite } }, stream);
}
