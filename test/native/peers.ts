import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Jdk } from '../support/jvm.ts';

const SAMPLING_ONLY = `<?xml version="1.0" encoding="UTF-8"?>
<configuration version="2.0">
  <event name="jdk.ExecutionSample">
    <setting name="enabled">true</setting><setting name="period">10 ms</setting>
  </event>
  <event name="jdk.NativeMethodSample">
    <setting name="enabled">true</setting><setting name="period">10 ms</setting>
  </event>
</configuration>`;

/** JVM arguments that have the flight recorder sample at 100 Hz, at its most accurate, into `folder/flight.jfr`. */
export function flightRecorderArgs(folder: string): string[] {
  writeFileSync(join(folder, 'sampling.jfc'), SAMPLING_ONLY);
  return [
    ...['-XX:+UnlockDiagnosticVMOptions', '-XX:+DebugNonSafepoints'],
    `-XX:FlightRecorderOptions=stackdepth=2048,repository=${folder}`,
    `-XX:StartFlightRecording=settings=${folder}/sampling.jfc,filename=${folder}/flight.jfr,dumponexit=true`,
  ];
}

export type Collector = 'G1' | 'Parallel' | 'Z';

export function collectorsOf(jdk: Jdk): Collector[] {
  return jdk.version >= 11 ? ['G1', 'Parallel', 'Z'] : ['G1', 'Parallel'];
}

export function collectorArgs(collector: Collector): string[] {
  return ['-Xmx512m', '-XX:+UnlockExperimentalVMOptions', `-XX:+Use${collector}GC`];
}
