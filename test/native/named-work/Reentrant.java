import fleetflame.internal.Agent;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;

/** Makes the Java API's first call through a class loader that uses the API itself, as a traced one does. */
public final class Reentrant extends URLClassLoader {
  private Method isOn;

  Reentrant(URL jar) {
    super(new URL[] {jar}, null);
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolves) throws ClassNotFoundException {
    try {
      if (isOn != null && name.equals("java.lang.Thread")) isOn.invoke(null);
    } catch (ReflectiveOperationException failure) {
      throw new IllegalStateException(failure);
    }
    return super.loadClass(name, resolves);
  }

  public static void main(String[] args) throws Exception {
    Reentrant loader = new Reentrant(Agent.class.getProtectionDomain().getCodeSource().getLocation());
    loader.isOn = loader.loadClass(Agent.class.getName()).getDeclaredMethod("isOn");
    System.out.println(loader.isOn.invoke(null));
  }
}
