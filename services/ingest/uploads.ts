import type { Readable } from 'node:stream';
import type { FastifyRequest } from 'fastify';
import { UserError } from '../../profile/errors.ts';
import type { Api } from '../../runtime/http.ts';
import { ThreadPool } from '../../runtime/threads.ts';
import { MAX_IMPORT_BYTES } from './import-api.ts';
import type { ImportSettings, ImportTasks } from './import-thread.ts';

/** Bodies that may wait in memory at once. */
const MAX_HELD_BYTES = 3 * MAX_IMPORT_BYTES;

/** One request's share of the memory for bodies. */
export interface Hold {
  /** Refuses if there is no room. */
  add(bytes: number): void;
  release(): void;
}

/** Reads a body into memory of its own. One of known length is never copied. */
function readBody(stream: Readable, declaredBytes: number, maxBytes: number, hold: Hold): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let body = Buffer.allocUnsafeSlow(0);
    let length = 0;
    const reserve = (bytes: number): void => {
      if (bytes > maxBytes)
        throw new UserError(`The body is larger than ${maxBytes / 2 ** 20} MB. Send it in parts.`, 'too-large');
      if (bytes <= body.length) return;
      const size = Math.min(maxBytes, Math.max(bytes, body.length * 2));
      hold.add(size - body.length);
      const larger = Buffer.allocUnsafeSlow(size);
      body.copy(larger, 0, 0, length);
      body = larger;
    };
    const append = (chunk: Buffer): void => {
      try {
        reserve(length + chunk.length);
        length += chunk.copy(body, length);
      } catch (error) {
        stream.off('data', append);
        reject(error);
      }
    };
    reserve(declaredBytes);
    stream.on('data', append);
    stream.once('end', () => resolve(body.subarray(0, length)));
    stream.once('error', () => reject(new UserError('The upload was cut off. Send it again.')));
  });
}

/** The thread and the memory that all imports and pushes of a process share. */
export class Uploads {
  readonly thread: ThreadPool<ImportTasks>;
  private heldBytes = 0;

  constructor(settings: ImportSettings) {
    this.thread = new ThreadPool(new URL('import-thread.js', import.meta.url), settings, {
      threads: 1,
      tasksPerThread: 1,
    });
  }

  hold(): Hold {
    let ownBytes = 0;
    return {
      add: (bytes) => {
        if (this.heldBytes + bytes > MAX_HELD_BYTES)
          throw new UserError('Too many imports are under way. Try again shortly.', 'unavailable');
        this.heldBytes += bytes;
        ownBytes += bytes;
      },
      release: () => {
        this.heldBytes -= ownBytes;
        ownBytes = 0;
      },
    };
  }

  /** Gives each route of `scope` its body as a Buffer, whatever its content type, up to the route's `bodyLimit`. */
  acceptRawBodies(scope: Api): void {
    const holds = new WeakMap<FastifyRequest, Hold>();
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', (request: FastifyRequest, stream: Readable) => {
      const hold = this.hold();
      holds.set(request, hold);
      return readBody(stream, Number(request.headers['content-length'] ?? 0), request.routeOptions.bodyLimit, hold);
    });
    scope.addHook('onRequest', async (request, reply) => {
      reply.raw.once('close', () => holds.get(request)?.release());
    });
    scope.addHook('preValidation', async (request) => {
      request.body ??= Buffer.allocUnsafeSlow(0);
    });
  }
}
