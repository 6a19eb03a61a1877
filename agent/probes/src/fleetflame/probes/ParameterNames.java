package fleetflame.probes;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.MalformedParametersException;
import java.lang.reflect.Method;
import java.lang.reflect.Parameter;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * Before JDK 19, retransforming a class drops the names that javac -parameters gave it (JDK-8240908).
 * Spring and Jackson bind requests by those names, so they are read first and written back.
 */
final class ParameterNames {
  private static final Map<Class<?>, ParameterNames> REMEMBERED = new ConcurrentHashMap<>();

  private final Map<String, Parameter[]> byMethod = new HashMap<>();

  private ParameterNames() {}

  /** Call it before retransforming, not in the hook: it loads classes, which the JVM would take for this one. */
  static void remember(Class<?> type) {
    ParameterNames names = new ParameterNames();
    try {
      for (Constructor<?> each : type.getDeclaredConstructors()) names.add("<init>" + Type.getConstructorDescriptor(each), each);
    } catch (LinkageError missingClass) {
      // The program's own reflection cannot list them either.
    }
    try {
      for (Method each : type.getDeclaredMethods()) names.add(each.getName() + Type.getMethodDescriptor(each), each);
    } catch (LinkageError missingClass) {
      // As above.
    }
    REMEMBERED.put(type, names);
  }

  static void forgetAll() {
    REMEMBERED.clear();
  }

  /** None, unless that class is about to be retransformed. `redefined` may be null. */
  static ParameterNames of(Class<?> redefined, String className) {
    ParameterNames names = redefined != null && redefined.getName().equals(className) ? REMEMBERED.get(redefined) : null;
    return names != null ? names : new ParameterNames();
  }

  boolean isEmpty() {
    return byMethod.isEmpty();
  }

  MethodVisitor writtenTo(MethodVisitor writer, String nameAndDescriptor) {
    Parameter[] parameters = byMethod.get(nameAndDescriptor);
    if (parameters == null) return writer;
    for (Parameter each : parameters) writer.visitParameter(each.isNamePresent() ? each.getName() : null, each.getModifiers());
    return new MethodVisitor(Opcodes.ASM9, writer) {
      @Override
      public void visitParameter(String name, int access) {}
    };
  }

  private void add(String nameAndDescriptor, Executable method) {
    try {
      Parameter[] parameters = method.getParameters();
      for (Parameter each : parameters) {
        if (each.isNamePresent()) byMethod.put(nameAndDescriptor, parameters);
      }
    } catch (MalformedParametersException unreadable) {
      // There is nothing to keep.
    }
  }
}
