import { setTimeout as sleep } from 'node:timers/promises';
import type { Postgres } from '../../test/support/postgres.ts';
import { percentile } from '../report.ts';
import type { Deployment } from './deployment.ts';
import type { FleetDriver, Jvm, Phase } from './driver.ts';
import type { ServiceModel, SyntheticService } from './model.ts';

export interface Bench<Service extends ServiceModel = SyntheticService> extends Deployment {
  postgres: Postgres;
  driver: FleetDriver;
  services: Service[];
  jvms: Jvm<Service>[];
}

export const ackP99 = ({ ackSeconds }: Phase): number => percentile(ackSeconds, 0.99);

/** Repeats a measurement, with pauses, until a phase ends. */
export async function during(
  phase: Promise<unknown>,
  pauseMs: number,
  measure: () => Promise<number>,
): Promise<number[]> {
  let isOver = false;
  void phase.finally(() => {
    isOver = true;
  });
  const values: number[] = [];
  for (; !isOver; await Promise.race([sleep(pauseMs), phase])) values.push(await measure());
  return values;
}
