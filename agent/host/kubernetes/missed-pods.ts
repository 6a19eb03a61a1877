import { createHash } from 'node:crypto';
import { floorTo, SECOND_MS } from '../../../profile/time.ts';
import type { HostIdentity } from '../identity/run-labels.ts';
import { validServiceName } from '../identity/service-name.ts';
import type { Ledger } from '../outbox/loss-ledger.ts';
import type { RunRecord } from '../spool/records.ts';
import { identityOf, type NodePods } from './node-pods.ts';

/** Finds the containers that had the agent, and whose pod's volumes were gone before the daemon could look. */
export class MissedPods {
  /** Whether an earlier daemon collected a container that ended before this is not known. The API gives whole seconds. */
  private readonly sinceMs = floorTo(Date.now(), SECOND_MS);
  private judged = new Set<string>();

  constructor(
    private readonly pods: NodePods,
    private readonly host: HostIdentity,
    private readonly runs: Record<string, RunRecord>,
    private readonly ledger: Ledger,
  ) {}

  /** Call it after following the pods' spools. */
  record(): void {
    const judgedBefore = this.judged;
    this.judged = new Set();
    for (const { pod, container, spool, life } of this.pods.endedContainers()) {
      const key = `${pod.uid} ${container.name} ${life.fromMs}`;
      this.judged.add(key);
      if (judgedBefore.has(key) || life.toMs <= this.sinceMs || this.pods.hasVolume(pod, spool)) continue;
      const { labels: ofPod } = identityOf({ pod, container }, life.fromMs);
      const neighbours = Object.values(this.runs).filter((run) => run.pod?.labels.namespace === pod.namespace);
      if (neighbours.some((run) => run.pod?.labels.pod === pod.name)) continue;

      // The name may come from the program itself, which only another pod of the workload can tell.
      const twin = neighbours.findLast(
        ({ labels }) => labels.workload === pod.workload && labels.container === container.name,
      );
      const service = container.service || pod.service || twin?.description.service || pod.workload || pod.name;
      const runId = createHash('sha256').update(key).digest('hex').slice(0, 32);
      const labels = { host: this.host.name, ...this.host.labels, ...ofPod };
      const owner = { runId, type: 'cpu', service: validServiceName(service), labels, runStartMs: life.fromMs };
      this.ledger.record(owner, { ...life, cause: 'pod_missed', sequence: 0, samples: 0 });
      this.ledger.noteProblem(
        `The pod ${pod.namespace}/${pod.name} came and went before its spool could be collected.`,
      );
    }
  }
}
