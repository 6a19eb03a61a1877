import fc from 'fast-check';
import { expect, test } from 'vitest';
import { normaliseFunctionName, normaliseNativeName, threadPool, withoutRequestText } from './normalise.ts';

const GENERATED = [
  ['a.Cart$$Lambda$7.1831932724.run', 'a.Cart$$Lambda.run'],
  ['a/Cart$$Lambda$7/1831932724.run', 'a/Cart$$Lambda.run'],
  ['a.Cart$$Lambda$7.0x0000000800c01000.run', 'a.Cart$$Lambda.run'],
  ['a.Cart$$Lambda$7+0x0000000800c01000.1234567.run', 'a.Cart$$Lambda.run'],
  ['a.Cart$$Lambda/0x00007f3c4c001000.run', 'a.Cart$$Lambda.run'],
  ['java.lang.invoke.LambdaForm$MH.0x0000000800c04400.invoke', 'java.lang.invoke.LambdaForm$MH.invoke'],
  ['java.lang.invoke.LambdaForm$DMH.745160567.invokeStatic_L_L', 'java.lang.invoke.LambdaForm$DMH.invokeStatic_L_L'],
  ['a.Hidden.0x000000080100a000.<init>', 'a.Hidden.<init>'],
  ['sun.reflect.GeneratedMethodAccessor41.invoke', 'sun.reflect.GeneratedMethodAccessor.invoke'],
  ['com.sun.proxy.$Proxy12.save', 'com.sun.proxy.$Proxy.save'],
  ['jdk.proxy2.$Proxy105.save', 'jdk.proxy.$Proxy.save'],
  ['a.Cart$$SpringCGLIB$$0.add', 'a.Cart$$SpringCGLIB.add'],
  [
    'a.Cart$$EnhancerBySpringCGLIB$$1f2e3d4c$$FastClassBySpringCGLIB$$9a8b7c.invoke',
    'a.Cart$$EnhancerBySpringCGLIB$$FastClassBySpringCGLIB.invoke',
  ],
  ['a.Order$HibernateProxy$Xk29fLq0.getId', 'a.Order$HibernateProxy.getId'],
  ['a.Order.pay$original$aB3dE5fG$accessor$hI7jK9lM', 'a.Order.pay$original$accessor'],
  ['a.Order_$$_jvst4f2_1a.getId', 'a.Order_$$_jvst.getId'],
  ['Script1842$_run_closure1.doCall', 'Script$_run_closure1.doCall'],
  ['shop.core$eval381$fn__382.invoke', 'shop.core$eval$fn.invoke'],
  ['shop.core$total$add_tax__907.invoke', 'shop.core$total$add_tax.invoke'],
  ['shop.core$eval55$fn__56$G__46__63.invoke', 'shop.core$eval$fn$G.invoke'],
  ['shop.core$loading__6789__auto____171.invoke', 'shop.core$loading.invoke'],
  ['a.Cart$$Lambda$lambda$add$3$52011877.0x0000000800c01000.run', 'a.Cart$$Lambda$lambda$add$3.run'],
  ['a.Cart$$Lambda$31/000000007B20E4D0.run', 'a.Cart$$Lambda.run'],
  ['a.Order_Accessor_9zk1qe.setProperty', 'a.Order_Accessor.setProperty'],
  ['a.Order__Instantiator_-4h0tb2.newInstance', 'a.Order__Instantiator.newInstance'],
  ['Script_00112233445566778899aabbccddeeff$_run_closure1.doCall', 'Script$_run_closure1.doCall'],
  [
    'jdk.nashorn.internal.scripts.Script$Recompilation$8$120AI$tax.rate',
    'jdk.nashorn.internal.scripts.Script$tax.rate',
  ],
  [
    'org.openjdk.nashorn.internal.scripts.Script$3$tax.:program',
    'org.openjdk.nashorn.internal.scripts.Script$tax.:program',
  ],
  [`${`__wrapper$4$${'c0de'.repeat(8)}.`.repeat(2)}wrapper`, '__wrapper.__wrapper.wrapper'],
  ['io.trino.$gen.PageProjectionWork_20240301_101500_88.process', 'io.trino.$gen.PageProjectionWork.process'],
  ['io.trino.$gen.PageFilter_20240301_101500_00042_x7k2p_3_91.filter', 'io.trino.$gen.PageFilter.filter'],
  ['StreamExecCalc$412.processElement', 'StreamExecCalc.processElement'],
  ['GroupAggsHandler$96.accumulate', 'GroupAggsHandler.accumulate'],
];

test.each(GENERATED)('%s becomes %s, and stays so', (name, normal) => {
  expect(normaliseFunctionName(name)).toBe(normal);
  expect(normaliseFunctionName(normal)).toBe(normal);
});

test.each([
  'a.Cart$1.run',
  'Main$1.run',
  'a.Feed$$Lambda$String$trim.apply',
  'a.Feed$$Lambda$Cart$1$new.get',
  'a.Sha256.update',
  'a.Digest$Sha512.update',
  'a.Table__2.get',
  'a.Report_20240301_101500_1.print',
  'a.Cart.lambda$total$0',
  'a.Client$Proxy2.connect',
  'java.lang.invoke.LambdaForm$Holder.invoke',
  'a.Scripts.eval2',
  'libc.so.6+0x00029d90',
  '0x00007f3c4c001000',
  'main.handle.func1',
  'std::vector<int>::_M_realloc_insert',
  '[walk failed: in Java]',
])('%s is left alone', (name) => expect(normaliseFunctionName(name)).toBe(name));

test('names with no mark of generated code are left alone', () => {
  const plain = fc.stringMatching(/^[A-Za-z_.:<> ]{0,60}$/);
  fc.assert(
    fc.property(plain, (name) => normaliseFunctionName(name) === name),
    { seed: 1 },
  );
});

test('megabytes of near matches are left alone', () => {
  for (const unit of ['$$EnhancerBy', '.0x00000000', '$auxiliary$', '_$$_jvst0', '$a__1_', '$gen.a_1']) {
    const name = unit.repeat(100_000);
    expect(normaliseFunctionName(name) === name && normaliseNativeName(name) === name).toBe(true);
  }
});

test.each([
  ['libcodec7301946628105537214.so', 'libcodec.so'],
  ['/tmp/libcodec730194662810553721.so (deleted)', 'libcodec.so'],
  ['/var/tmp/libcrypto09e4c1d27ab35f68.so', 'libcrypto.so'],
  ['/var/tmp/libcrypto0914215278b35f68.so', 'libcrypto.so'],
  ['/tmp/jna-99/jna4418203957712.tmp', 'jna.tmp'],
  ['snappy-1.1.10-3f0c5e1a-9b7d-4c2e-8a6f-1d3b5c7e9a0b-libsnappyjava.so', 'snappy-1.1.10-libsnappyjava.so'],
  ['libstdc++.so.6.0.30', 'libstdc++.so.6.0.30'],
  ['__memmove_avx512_unaligned_erms', 'memmove'],
  ['__memmove_avx_unaligned_erms_rtm', 'memmove'],
  ['__strlen_evex', 'strlen'],
  ['__sin_fma', 'sin'],
  ['jbyte_disjoint_arraycopy_avx3', 'jbyte_disjoint_arraycopy'],
  ['arrayof_jbyte_disjoint_arraycopy', 'jbyte_disjoint_arraycopy'],
  ['jlong_conjoint_arraycopy_avx3', 'jlong_arraycopy'],
  ['oop_arraycopy_uninit', 'oop_arraycopy'],
  ['arrayof_jint_fill', 'jint_fill'],
  ['dpow', 'libmPow'],
  ['avx512_sort', 'simd_sort'],
  ['__memcpy_sve', 'memcpy'],
  ['__strtol_internal', '__strtol_internal'],
  ['crc_0123456789abcdef', 'crc_0123456789abcdef'],
])('the native function %s is %s', (name, normal) => {
  expect([normaliseNativeName(name), normaliseNativeName(normal)]).toEqual([normal, normal]);
});

test.each([
  ['pool-1-thread-7', 'pool-N-thread-N'],
  ['http-nio-8080-exec-12', 'http-nio-N-exec-N'],
  ['http-nio-127.0.0.1-8080-exec-12', 'http-nio-N-exec-N'],
  ['http-nio-0:0:0:0:0:0:0:1-8080-exec-12', 'http-nio-N-exec-N'],
  ['qtp1234567890-42', 'qtpN-N'],
  ['C2 CompilerThread0', 'C2 CompilerThreadN'],
  ['G1 Conc#1', 'G1 Conc#N'],
  ['job-3f0c5e1a-9b7d-4c2e-8a6f-1d3b5c7e9a0b', 'job-N'],
  ['Timer@5e91993f', 'Timer@N'],
  ['OkHttp https://shop.example/cart?id=7', 'OkHttp N'],
  ['facade-decade', 'facade-decade'],
  ['main', 'main'],
  ['', 'unnamed'],
])('thread %j is in pool %s', (name, pool) => expect(threadPool(name)).toBe(pool));

test.each([
  ['search-4 [GET /orders?customer=ann@shop.example]', 'search-4'],
  ['search-4 [red shoes]', 'search-4'],
  ['search-4[red shoes]', 'search-4'],
  ['search-4: red shoes for ann', 'search-4'],
  ['dw-31 - POST /login', 'dw-31'],
  ['exec-2 url: /browse/ann; user: ann', 'exec-2'],
  ['exec-2 /orders/ann', 'exec-2'],
  ['exec-2 (customer=ann)', 'exec-2'],
  ['exec-2 {"card":"4111"}', 'exec-2'],
  ["exec-2 finding 'ann'", 'exec-2 finding'],
  ['mailer-ann.lee@shop.example', 'mailer'],
  ['db-1 select name from users', 'db-1'],
  ['db-1 UPDATE users SET name', 'db-1'],
  ['db-1 insert into users values', 'db-1'],
  ['poller ftp://ann:secret@files', 'poller'],
  ['Camel (shop) thread #1 - file://inbox?include=ann', 'Camel (shop) thread #1 - file://inbox'],
  ['Camel (shop) thread #1 - ftp://ann:secret@files', 'Camel (shop) thread #1'],
  ['GET /orders/ann', 'request'],
])('thread %j loses the text of its request, also once its numbers are gone', (name, rest) => {
  expect(withoutRequestText(name)).toBe(rest);
  const pool = rest.replace(/\d+/g, 'N');
  expect([threadPool(name), withoutRequestText(name.replace(/\d+/g, 'N'))]).toEqual([pool, pool]);
});

test.each([
  'elasticsearch[node-1][search][T#3]',
  'RMI TCP Connection(3)-10.0.0.1',
  'kafka-producer-network-thread | producer-1',
  'HikariPool-1 connection adder',
  'XNIO-1 I/O-3',
  'Gang worker#0 (Parallel GC Threads)',
  'DefaultDispatcher-worker-1 @coroutine#2',
  'RpcServer.default.handler=3,queue=0,port=16020',
  'MessagingService-Incoming-/10.0.0.1',
  'Source: Orders -> Map (1/4)#0',
  'Camel (shop) thread #1 - JmsConsumer[orders]',
  'Camel (shop) thread #2 - seda://orders',
  "[ACTIVE] ExecuteThread: '1' for queue: 'weblogic.kernel.Default (self-tuning)'",
  '[MuleRuntime].uber.03: [shop].orderFlow.CPU_LITE',
  '/config/changes-event-process-thread',
  'blob PUT worker-1',
  'CACHE UPDATE thread',
  'remoting [#12]',
  'NIO select loop',
])('thread %j holds no request', (name) => {
  expect([withoutRequestText(name), threadPool(name)]).toEqual([name, name.replace(/\d+/g, 'N')]);
});
