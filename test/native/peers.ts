import { spawnSync } from 'node:child_process';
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

export type Collector = 'G1' | 'Parallel' | 'Z' | 'Shenandoah';

export function collectorsOf(jdk: Jdk): Collector[] {
  const isThere = (collector: Collector): boolean =>
    spawnSync(join(jdk.home, 'bin/java'), [...collectorArgs(collector), '-version']).status === 0;
  return ['G1', 'Parallel', ...(['Z', 'Shenandoah'] as const).filter(isThere)];
}

export function collectorArgs(collector: Collector): string[] {
  return ['-Xmx512m', '-XX:+UnlockExperimentalVMOptions', `-XX:+Use${collector}GC`];
}
