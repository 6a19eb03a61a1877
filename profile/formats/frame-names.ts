import { classTag, type FrameKind, type FunctionInfo, marker, threadTag } from '../model.ts';
import { normaliseFunctionName, threadPool } from '../normalise.ts';

/** The suffixes of FlameGraph and async-profiler: JIT-compiled, inlined, interpreted, C1, kernel and waker. */
const KIND_SUFFIX = /_\[([ji01kw])\]$/;
/** The class starts with a capital or holds a `$`, which tells it from Go's `compress/flate.NewWriter`. */
const JAVA_METHOD = /^(?:[a-z_][\w$]*[./])+(?:[A-Z]|\w*\$)[\w$]*\.[\w$<>-]+$/;
const ASYNC_PROFILER_THREAD = /^\[(?:(.*) )?tid=\d+\]$/s;
const OWN_TAG = /^\[(thread|class): (.*)\]$/s;

/** JFR puts a hash after a hidden class's address. */
const HIDDEN_CLASS_HASH = /(?<=[./+]0x[\da-f]{8,16})[./]\d{1,10}(?=\.)/;
const MAX_CLASS_LENGTH = 500;
const PRIMITIVES: Record<string, string> = {
  ...{ Z: 'boolean', B: 'byte', C: 'char', S: 'short' },
  ...{ I: 'int', J: 'long', F: 'float', D: 'double' },
};
/** How async-profiler ends a stack of an allocation or a lock: with a class, and a suffix that here means no more. */
const CLASS_LEAF =
  /^((?:[\w$]+[./])*(?:[A-Z][\w$./+]*|boolean|byte|char|short|int|long|float|double)(?:\[\])*)_\[[ik]\]$/;

/** Pyroscope's converter puts `_` where the varying part of a generated name was. */
const BLANKED_TAIL = /(\$\$Lambda|GeneratedMethodAccessor)_(?=\.)|(\$\$EnhancerBySpringCGLIB)\$\$_(?=\.)/;
/** A native function after its library, as converters write it. They leave a bare dot where there is no library. */
const IN_LIBRARY = /^(?:([\w+.-]{1,200}\.so(?:\.\d{1,10}){0,4}|\[?vdso\]?(?=.__))[.`]|\.)([A-Za-z_/].*)$/;
/** async-profiler names code that has no symbol by its library's path. */
const LIBRARY_PATH = /^\/(?:[^/]{1,200}\/){0,50}([^/]{1,200}\.so(?:\.\d{1,10}){0,4})$/;
/** Libraries that a jar unpacks get a random name on each run. */
const RANDOM_PART = /-?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|\d{10,20}/g;
/** async-profiler's names for a failed walk, which only its collapsed text has in brackets. */
const FAILED_WALK =
  /^(?:(?:unknown|not_walkable)(?:_not)?_Java|unknown|unknown_state|no_Java_frame|no_class_load|GC_active|thread_exit|deopt|safepoint|skipped|break_\w+|storage_overflow|jvmtiError)$/;

function normalised(name: string): string {
  const unhashed = name.includes('0x') ? name.replace(HIDDEN_CLASS_HASH, '') : name;
  return normaliseFunctionName(unhashed.includes('_.') ? unhashed.replace(BLANKED_TAIL, '$1$2') : unhashed);
}

/** A function that is not Java, with the file name of its library if that is known. */
export function nativeFunction(library: string, symbol: string): FunctionInfo {
  if (library === '' && FAILED_WALK.test(symbol)) return marker(`[${symbol}]`);
  const name = LIBRARY_PATH.exec(symbol)?.[1].replace(RANDOM_PART, '') ?? symbol;
  return { name, file: '', kind: library.startsWith('libjvm.') ? 'jvm' : 'native' };
}

/** The tag of an allocated or locked class, from its name in Java or in the JVM: `[[B` gives `byte[][]`. */
export function importedClass(text: string): FunctionInfo {
  const [, brackets = '', element = text] = /^(\[+)(.+)$/.exec(text) ?? [];
  const primitive = brackets && element.length === 1 ? PRIMITIVES[element] : undefined;
  const name = primitive ?? (brackets ? element.replace(/^L(.*);$/, '$1') : element);
  // The rules for generated names expect a method to follow.
  const className = normalised(`${name}.m`).slice(0, -'.m'.length).replaceAll('/', '.');
  return classTag(className + '[]'.repeat(brackets.length));
}

/** The class that a stack of an allocation or a lock ends in, if this last frame is one. */
export function importedClassLeaf(text: string): FunctionInfo | undefined {
  const name = text.length <= MAX_CLASS_LENGTH ? CLASS_LEAF.exec(text)?.[1] : undefined;
  const isMethod = name !== undefined && /[A-Z][\w$]*\.[a-z][\w$]*$/.test(name);
  return name === undefined || isMethod ? undefined : importedClass(name);
}

/** Gives a frame from another tool the name and kind that our own agent would. */
export function importedFunction(text: string, file = '', knownKind?: FrameKind): FunctionInfo {
  const suffix = KIND_SUFFIX.exec(text)?.[1];
  const bare = suffix ? text.slice(0, -'_[j]'.length) : text;
  if (bare.startsWith('[') && bare.endsWith(']')) {
    const [, tag, value] = OWN_TAG.exec(bare) ?? [];
    if (tag) return tag === 'thread' ? threadTag(value) : classTag(value);
    const thread = ASYNC_PROFILER_THREAD.exec(bare);
    return thread ? threadTag(threadPool(thread[1] ?? 'unnamed')) : marker(bare);
  }
  if (knownKind === undefined && suffix === undefined) {
    const [, library = '', symbol] = IN_LIBRARY.exec(bare) ?? [];
    if (symbol !== undefined && (library !== '' || !symbol.includes('.') || LIBRARY_PATH.test(symbol)))
      return nativeFunction(library, symbol);
    if (LIBRARY_PATH.test(bare)) return nativeFunction('', bare);
  }
  const name = normalised(bare) || '[unknown]';
  if (suffix === 'k') return { name, file, kind: 'kernel' };
  const isJava = knownKind ? knownKind === 'java' : (suffix !== undefined && suffix !== 'w') || JAVA_METHOD.test(name);
  if (!isJava) return { name, file, kind: knownKind ?? 'unknown' };
  // With an inlined or JIT suffix, perf's names for C++ and Node.js code may hold slashes of their own.
  return { name: /[\s:]/.test(name) ? name : name.replaceAll('/', '.'), file, kind: 'java' };
}
