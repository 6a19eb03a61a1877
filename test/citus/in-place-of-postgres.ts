// Has the tests that start a Postgres server use the cluster instead.
import { afterAll, vi } from 'vitest';
import { Postgres } from '../support/postgres.ts';
import { Cluster } from './cluster.ts';

const clusters: Cluster[] = [];

vi.spyOn(Postgres, 'start').mockImplementation(async () => {
  const cluster = await Cluster.connect();
  clusters.push(cluster);
  return cluster;
});

afterAll(async () => {
  for (const cluster of clusters) await cluster.stop();
});
