package fleetflame.probes;

import static org.objectweb.asm.Opcodes.*;

import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.FrameNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.JumpInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LookupSwitchInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TableSwitchInsnNode;
import org.objectweb.asm.tree.TryCatchBlockNode;

final class Constructors {
  private Constructors() {}

  /**
   * The one call to super() or this(), if all code before it runs before it and all code after it
   * runs after it. Otherwise null: Groovy, for one, picks among several such calls.
   */
  static AbstractInsnNode initialisingCall(MethodNode constructor) {
    InsnList code = constructor.instructions;
    AbstractInsnNode found = null;
    int unfinishedObjects = 0;
    for (AbstractInsnNode each : code) {
      if (each.getOpcode() == NEW) unfinishedObjects++;
      if (each.getOpcode() != INVOKESPECIAL || !((MethodInsnNode) each).name.equals("<init>")) continue;
      if (unfinishedObjects > 0) unfinishedObjects--;
      else if (found == null) found = each;
      else return null;
    }
    if (found == null || unfinishedObjects > 0) return null;

    int divide = code.indexOf(found);
    for (AbstractInsnNode each : code) {
      boolean isAfter = code.indexOf(each) > divide;
      if (isAfter && each instanceof FrameNode && ((FrameNode) each).local.contains(UNINITIALIZED_THIS)) return null;
      for (LabelNode target : targetsOf(each)) {
        if (code.indexOf(target) > divide != isAfter) return null;
      }
    }
    for (TryCatchBlockNode block : constructor.tryCatchBlocks) {
      boolean isAfter = code.indexOf(block.handler) > divide;
      if (code.indexOf(block.start) > divide != isAfter || code.indexOf(block.end) > divide != isAfter) return null;
    }
    return found;
  }

  private static List<LabelNode> targetsOf(AbstractInsnNode instruction) {
    List<LabelNode> targets = new ArrayList<>(0);
    if (instruction instanceof JumpInsnNode) {
      targets.add(((JumpInsnNode) instruction).label);
    } else if (instruction instanceof TableSwitchInsnNode) {
      targets.addAll(((TableSwitchInsnNode) instruction).labels);
      targets.add(((TableSwitchInsnNode) instruction).dflt);
    } else if (instruction instanceof LookupSwitchInsnNode) {
      targets.addAll(((LookupSwitchInsnNode) instruction).labels);
      targets.add(((LookupSwitchInsnNode) instruction).dflt);
    }
    return targets;
  }
}
