import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/**
 * Compiles a folder of sources over and over with javac, whose stacks are deep and seldom repeat.
 * Prints a line after each round. Usage: Compile SECONDS FOLDER [JAVAC_OPTION]...
 */
public class Compile {
    static class InMemory extends ForwardingJavaFileManager<StandardJavaFileManager> {
        InMemory(StandardJavaFileManager files) {
            super(files);
        }

        @Override
        public JavaFileObject getJavaFileForOutput(Location place, String type, JavaFileObject.Kind kind, FileObject source) {
            return new SimpleJavaFileObject(URI.create("memory:/class"), kind) {
                @Override
                public OutputStream openOutputStream() {
                    return new ByteArrayOutputStream();
                }
            };
        }
    }

    static List<File> sourcesIn(String folder) throws IOException {
        try (Stream<Path> paths = Files.walk(Paths.get(folder))) {
            return paths.map(Path::toFile).filter(file -> file.getName().matches("\\w+\\.java")).collect(Collectors.toList());
        }
    }

    public static void main(String[] args) throws IOException {
        long deadline = System.currentTimeMillis() + (long) (Double.parseDouble(args[0]) * 1000);
        List<File> sources = sourcesIn(args[1]);
        List<String> options = Arrays.asList(args).subList(2, args.length);
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        do {
            StandardJavaFileManager files = compiler.getStandardFileManager(null, null, java.nio.charset.StandardCharsets.UTF_8);
            StringBuilder errors = new StringBuilder();
            boolean compiled = compiler.getTask(null, new InMemory(files), problem -> errors.append(problem).append('\n'),
                options, null, files.getJavaFileObjectsFromFiles(sources)).call();
            if (!compiled) throw new IllegalStateException(errors.toString());
            files.close();
            System.out.println("compiled");
        } while (System.currentTimeMillis() < deadline);
    }
}
