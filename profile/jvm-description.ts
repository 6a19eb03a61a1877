/** What describes one run of a JVM, in the daemon's records and in the server's. */
export interface JvmDescription {
  service: string;
  instance: string;
  pid: number;
  command: string;
  version: string;
  javaVersion: string;
  agentVersion: string;
  mode: string;
  modeReason: string;
  attachedLate: boolean;
  startMs: number;
  warnings: string[];
}

export const NOT_SELECTED = 'No --attach rule selects it';
