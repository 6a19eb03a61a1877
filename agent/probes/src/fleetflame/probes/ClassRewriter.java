package fleetflame.probes;

import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.MethodNode;

/** Puts probes into the wanted methods of a class file, and copies the rest as it is. */
final class ClassRewriter extends ClassVisitor {
  private final ClassLoader loader;
  private final String className;
  private final ParameterNames parameterNames;
  private String sourceFile = "";
  private boolean hasFrames;
  private boolean isChanged;

  private ClassRewriter(ClassWriter writer, ClassLoader loader, Class<?> redefined, String className) {
    super(Opcodes.ASM9, writer);
    this.loader = loader;
    this.className = className;
    this.parameterNames = ParameterNames.of(redefined, className);
  }

  /** Returns null, or throws, to leave the class as it is. */
  static byte[] rewrite(ClassLoader loader, Class<?> redefined, byte[] classFile) {
    ClassReader reader = new ClassReader(classFile);
    // Computing frames would load the application's classes, so the existing ones are extended.
    ClassWriter writer = new ClassWriter(reader, 0);
    ClassRewriter rewriter = new ClassRewriter(writer, loader, redefined, reader.getClassName().replace('/', '.'));
    reader.accept(rewriter, ClassReader.EXPAND_FRAMES);
    return rewriter.isChanged || !rewriter.parameterNames.isEmpty() ? writer.toByteArray() : null;
  }

  private static native boolean isWanted(String method);

  /** Returns the method's id, or -1 if it must not be probed after all. */
  private static native int register(String method, String sourceFile);

  private static native void note(String className, String problem);

  @Override
  public void visit(int version, int access, String name, String signature, String parent, String[] interfaces) {
    hasFrames = (version & 0xffff) >= Opcodes.V1_6;
    super.visit(version, access, name, signature, parent, interfaces);
  }

  @Override
  public void visitSource(String source, String debug) {
    if (source != null) sourceFile = source;
    super.visitSource(source, debug);
  }

  @Override
  public MethodVisitor visitMethod(int access, String name, String descriptor, String signature, String[] thrown) {
    MethodVisitor writer =
        parameterNames.writtenTo(super.visitMethod(access, name, descriptor, signature, thrown), name + descriptor);
    String fullName = className + "." + name;
    if (!isWrittenCode(access, name) || !isWanted(fullName)) return writer;
    if (!isChanged && !seesProbe(loader)) {
      note(className, className + " was left alone: its class loader hides java.lang.FleetflameProbe");
      return writer;
    }
    return new MethodNode(api, access, name, descriptor, signature, thrown) {
      @Override
      public void visitEnd() {
        probe(this, fullName);
        accept(writer);
      }
    };
  }

  private void probe(MethodNode method, String fullName) {
    MethodRewriter rewriter = new MethodRewriter(method, hasFrames);
    if (!rewriter.fits()) {
      note(className, fullName + " was left alone: with a probe it would be too large for the JVM to compile");
      return;
    }
    int id = register(fullName, sourceFile);
    if (id < 0) return;
    if (!rewriter.insertProbe(id)) note(className, fullName + " is counted but not timed: its bytecode is unusual");
    isChanged = true;
  }

  /** Bridges and accessors only pass a call on, and a bridge has its target's name, which would count twice. */
  private static boolean isWrittenCode(int access, String name) {
    if ((access & (Opcodes.ACC_ABSTRACT | Opcodes.ACC_NATIVE | Opcodes.ACC_BRIDGE)) != 0) return false;
    return (access & Opcodes.ACC_SYNTHETIC) == 0 ? !name.equals("<clinit>") : name.startsWith("lambda$");
  }

  private static boolean seesProbe(ClassLoader loader) {
    try {
      return Class.forName(FleetflameProbe.class.getName(), false, loader) == FleetflameProbe.class;
    } catch (ClassNotFoundException | LinkageError | SecurityException hidden) {
      return false;
    }
  }
}
