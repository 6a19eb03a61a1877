import fc from 'fast-check';
import { expect, test } from 'vitest';
import { normaliseFunctionName, threadPool } from './normalise.ts';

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
];

test.each(GENERATED)('%s becomes %s, and stays so', (name, normal) => {
  expect(normaliseFunctionName(name)).toBe(normal);
  expect(normaliseFunctionName(normal)).toBe(normal);
});

test.each([
  'a.Cart$1.run',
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
  for (const unit of ['$$EnhancerBy', '.0x00000000', '$auxiliary$', '_$$_jvst0']) {
    const name = unit.repeat(200_000);
    expect(normaliseFunctionName(name) === name).toBe(true);
  }
});

test.each([
  ['pool-1-thread-7', 'pool-N-thread-N'],
  ['http-nio-8080-exec-12', 'http-nio-N-exec-N'],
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
