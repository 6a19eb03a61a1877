import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, UserError } from '../../../profile/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../../profile/time.ts';
import type { Log } from '../../../runtime/log.ts';
import type { Stoppable } from '../../../runtime/shutdown.ts';
import { attempt } from '../folder.ts';
import { type Pod, type PodObject, readPod } from './pod.ts';

export interface ApiAccess {
  host: string;
  port: string;
  /** Holds the service account's `token` and `ca.crt`. */
  accountFolder: string;
}

type WatchEvent =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED'; object: PodObject } | { type: 'ERROR'; object: { message: string } };

const WATCH_SECONDS = 300;
const MAX_PAUSE_MS = 30_000;
/** A load balancer before the API may drop a quiet connection and tell neither end. */
const KEEP_ALIVE_MS = 30_000;

/** What Kubernetes gives every pod. */
export function inClusterAccess(): ApiAccess {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (host) return { host, port, accountFolder: '/var/run/secrets/kubernetes.io/serviceaccount' };
  throw new UserError('--kubernetes-node is for a daemon that runs in a pod, and KUBERNETES_SERVICE_HOST is not set.');
}

/** Keeps up with the pods of one node. While the API is away, it keeps what it last heard. */
export class PodWatch implements Stoppable {
  /** By uid. A deleted pod stays for some minutes, since its last windows may still be waiting. */
  readonly pods = new Map<string, Pod>();
  /** Why the pods may be out of date, or empty. */
  trouble = '';
  private readonly stopping = new AbortController();
  private readonly watching: Promise<void>;

  constructor(
    private readonly access: ApiAccess,
    private readonly node: string,
    private readonly log: Log,
  ) {
    this.watching = this.keepWatching();
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.watching;
  }

  private async keepWatching(): Promise<void> {
    const { signal } = this.stopping;
    for (let pauseMs = SECOND_MS; !signal.aborted; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
      const startMs = performance.now();
      const seen = new Set<string>();
      try {
        await this.watch(seen);
      } catch (error) {
        const trouble = `Cannot watch the pods of node ${this.node}: ${messageOf(error)}`;
        if (trouble !== this.trouble && !signal.aborted) this.log.warn(trouble);
        this.trouble = trouble;
      }
      // A watch that was cut short may not have named every pod.
      if (seen.size > 0 && performance.now() - startMs > MINUTE_MS) {
        for (const uid of this.pods.keys()) if (!seen.has(uid)) this.pods.delete(uid);
        pauseMs = SECOND_MS;
      }
      await sleep(pauseMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
    }
  }

  /**
   * A watch from version 0 first names every pod, from the server's cache, so no list is needed. It must not ask for
   * bookmarks: a server on an older etcd then refuses it.
   */
  private async watch(seen: Set<string>): Promise<void> {
    const { host, port, accountFolder } = this.access;
    const query = new URLSearchParams({
      watch: 'true',
      resourceVersion: '0',
      fieldSelector: `spec.nodeName=${this.node}`,
      timeoutSeconds: String(WATCH_SECONDS),
    });
    const request = get({
      ...{ host, port, path: `/api/v1/pods?${query}`, signal: this.stopping.signal },
      // Read each time: the kubelet renews them.
      ca: readFileSync(join(accountFolder, 'ca.crt')),
      headers: { authorization: `Bearer ${readFileSync(join(accountFolder, 'token'), 'utf8').trim()}` },
      timeout: (WATCH_SECONDS + 15) * SECOND_MS,
    });
    try {
      request.setSocketKeepAlive(true, KEEP_ALIVE_MS);
      // Once there is a response, it reports errors too.
      request.on('error', () => {}).on('timeout', () => request.destroy(new Error('the API went silent')));
      const [response] = (await once(request, 'response')) as [IncomingMessage];
      if (response.statusCode === 200) return await this.readEvents(response, seen);
      const body = await text(response);
      throw new Error(attempt(() => JSON.parse(body).message) ?? `the API answered ${response.statusCode}`);
    } finally {
      request.destroy();
    }
  }

  private async readEvents(response: IncomingMessage, seen: Set<string>): Promise<void> {
    if (this.trouble) this.log.info(`Watching the pods of node ${this.node} again`);
    this.trouble = '';
    // The loop throws an error that comes while it runs. Hanging up after it has ended causes one more.
    const lines = createInterface({ input: response }).on('error', () => {});
    for await (const line of lines) {
      const event: WatchEvent = JSON.parse(line);
      if (event.type === 'ERROR') throw new Error(event.object.message);
      const pod = readPod(event.object);
      this.pods.set(pod.uid, pod);
      seen.add(pod.uid);
    }
  }
}
