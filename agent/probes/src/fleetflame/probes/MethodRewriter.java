package fleetflame.probes;

import static org.objectweb.asm.Opcodes.*;

import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.commons.CodeSizeEvaluator;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FrameNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TryCatchBlockNode;
import org.objectweb.asm.tree.VarInsnNode;

/**
 * Turns a method into this, with two locals after all of its own:
 *
 * <pre>
 * Object timer = enter(id);
 * long start = start(timer, id);
 * try { body } finally { exit(timer, start, id); }
 * </pre>
 */
final class MethodRewriter {
  private static final String PROBE = "java/lang/FleetflameProbe";
  /** HotSpot only ever interprets a longer method. */
  private static final int MAX_COMPILED_BYTES = 8000;

  private static final int MAX_CLASS_FILE_NUMBER = 65535;
  private static final int ENTRY_AND_HANDLER_BYTES = 48;
  private static final int EXIT_BYTES = 14;

  private final MethodNode method;
  private final InsnList code;
  private final boolean hasFrames;
  private final int timerSlot;
  private final int startSlot;

  MethodRewriter(MethodNode method, boolean hasFrames) {
    this.method = method;
    this.code = method.instructions;
    this.hasFrames = hasFrames;
    this.timerSlot = method.maxLocals;
    this.startSlot = timerSlot + 1;
  }

  boolean fits() {
    CodeSizeEvaluator size = new CodeSizeEvaluator(null);
    code.accept(size);
    int grown = size.getMaxSize() + ENTRY_AND_HANDLER_BYTES;
    for (AbstractInsnNode instruction : code) {
      if (isReturn(instruction)) grown += EXIT_BYTES;
    }
    int limit = size.getMinSize() > MAX_COMPILED_BYTES ? MAX_CLASS_FILE_NUMBER : MAX_COMPILED_BYTES;
    return grown <= limit && Math.max(method.maxLocals, method.maxStack) + 4 <= MAX_CLASS_FILE_NUMBER;
  }

  /** Returns false if calls are counted but cannot be timed. */
  boolean insertProbe(int id) {
    method.maxStack = Math.max(1, method.maxStack) + 4;
    InsnList entry = call(id, "enter", "(I)Ljava/lang/Object;");
    if (!method.name.equals("<init>")) {
      AbstractInsnNode entered = entry.getLast();
      code.insert(entry);
      timeFrom(entered, id);
      return true;
    }
    // No handler may cover the call to super() or this(), so a constructor is timed from after it.
    AbstractInsnNode initialised = Constructors.initialisingCall(method);
    entry.add(new InsnNode(POP));
    code.insert(entry);
    if (initialised == null) return false;
    InsnList timer = call(id, "timer", "(I)Ljava/lang/Object;");
    AbstractInsnNode gotTimer = timer.getLast();
    code.insert(initialised, timer);
    timeFrom(gotTimer, id);
    return true;
  }

  /** Times all that follows an instruction which leaves the timer on the stack. */
  private void timeFrom(AbstractInsnNode gotTimer, int id) {
    for (AbstractInsnNode each = gotTimer; each != null; each = each.getNext()) {
      if (each instanceof FrameNode) ((FrameNode) each).local = withProbeLocals(((FrameNode) each).local);
      else if (isReturn(each)) code.insertBefore(each, exit(id));
    }

    LabelNode body = new LabelNode();
    InsnList start = new InsnList();
    start.add(new InsnNode(DUP));
    start.add(new VarInsnNode(ASTORE, timerSlot));
    start.add(call(id, "start", "(Ljava/lang/Object;I)J"));
    start.add(new VarInsnNode(LSTORE, startSlot));
    start.add(body);
    code.insert(gotTimer, start);

    LabelNode handler = new LabelNode();
    code.add(handler);
    if (hasFrames) {
      Object[] locals = withProbeLocals(new ArrayList<>()).toArray();
      code.add(new FrameNode(F_NEW, locals.length, locals, 1, new Object[] {"java/lang/Throwable"}));
    }
    code.add(exit(id));
    code.add(new InsnNode(ATHROW));
    // Last in the table, so that the method's own handlers come first.
    method.tryCatchBlocks.add(new TryCatchBlockNode(body, handler, handler, null));
    method.maxLocals += 3;
  }

  private List<Object> withProbeLocals(List<Object> own) {
    List<Object> locals = new ArrayList<>(own);
    int slots = 0;
    for (Object type : own) slots += type == LONG || type == DOUBLE ? 2 : 1;
    for (; slots < timerSlot; slots++) locals.add(TOP);
    locals.add("java/lang/Object");
    locals.add(LONG);
    return locals;
  }

  private InsnList exit(int id) {
    InsnList exit = new InsnList();
    exit.add(new VarInsnNode(ALOAD, timerSlot));
    exit.add(new VarInsnNode(LLOAD, startSlot));
    exit.add(call(id, "exit", "(Ljava/lang/Object;JI)V"));
    return exit;
  }

  private static InsnList call(int id, String name, String descriptor) {
    InsnList call = new InsnList();
    call.add(new IntInsnNode(SIPUSH, id));
    call.add(new MethodInsnNode(INVOKESTATIC, PROBE, name, descriptor, false));
    return call;
  }

  private static boolean isReturn(AbstractInsnNode instruction) {
    return instruction.getOpcode() >= IRETURN && instruction.getOpcode() <= RETURN;
  }
}
