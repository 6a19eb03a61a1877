package store;

import jakarta.persistence.*;
import jakarta.validation.Valid;
import jakarta.validation.constraints.*;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.*;
import java.util.stream.Collectors;
import org.springframework.boot.*;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.data.domain.*;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.data.jpa.repository.Query;
import org.springframework.data.jpa.repository.config.EnableJpaRepositories;
import org.springframework.http.HttpStatus;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.*;
import org.springframework.web.server.ResponseStatusException;

/** A shop's catalogue and orders, as such services are usually built: Tomcat, Jackson, validation, Hibernate and H2. */
@SpringBootApplication
@EnableJpaRepositories(considerNestedRepositories = true)
public class Store {
    static final String[] WORDS = "oak steel linen red small lamp desk chair shelf mug kettle rug".split(" ");

    @Entity(name = "Product")
    @Table(indexes = @Index(columnList = "category"))
    public static class Product {
        @Id @GeneratedValue public Long id;
        public String name;
        public String category;
        public BigDecimal price;
        public int stock;
    }

    @Entity(name = "Purchase")
    @Table(indexes = @Index(columnList = "customer"))
    public static class Purchase {
        @Id @GeneratedValue public Long id;
        public String customer;
        public Instant placed;
        public BigDecimal total;
        @ElementCollection public Map<Long, Integer> quantities = new HashMap<>();
    }

    public record Line(@NotNull Long product, @Min(1) @Max(9) int quantity) {}
    public record Order(@Email @NotBlank String customer, @NotEmpty List<@Valid Line> lines) {}
    public record Receipt(long id, Instant placed, BigDecimal total, Map<Long, Integer> quantities) {
        Receipt(Purchase purchase) {
            this(purchase.id, purchase.placed, purchase.total, Map.copyOf(purchase.quantities));
        }
    }

    public interface Products extends JpaRepository<Product, Long> {
        Page<Product> findByCategory(String category, Pageable page);
        List<Product> findTop20ByNameContainingIgnoreCaseOrderByPrice(String text);
        @Query("select category, count(*), avg(price), sum(stock) from Product where price > ?1 group by category")
        List<Object[]> stockByCategory(BigDecimal least);
    }

    public interface Purchases extends JpaRepository<Purchase, Long> {
        List<Purchase> findTop5ByCustomerOrderByPlacedDesc(String customer);
    }

    @RestController
    public static class Routes {
        private final Products products;
        private final Purchases purchases;

        Routes(Products products, Purchases purchases) {
            this.products = products;
            this.purchases = purchases;
        }

        @GetMapping("/products/{id}")
        public Product product(@PathVariable long id) {
            return products.findById(id).orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND));
        }

        @GetMapping("/categories/{name}")
        public Map<String, Object> category(@PathVariable String name, @RequestParam int page) {
            Page<Product> found = products.findByCategory(name, PageRequest.of(page, 20, Sort.by("name")));
            return Map.of("products", found.getContent(), "pages", found.getTotalPages());
        }

        @GetMapping("/search")
        public Map<String, List<Product>> search(@RequestParam String q) {
            return products.findTop20ByNameContainingIgnoreCaseOrderByPrice(q).stream()
                .collect(Collectors.groupingBy(product -> product.category));
        }

        @GetMapping("/report")
        public String report(@RequestParam BigDecimal least) {
            return products.stockByCategory(least).stream()
                .map(row -> String.format("%s,%d,%.2f,%d", row))
                .collect(Collectors.joining("\n"));
        }

        @PostMapping("/orders")
        @Transactional
        public Receipt order(@Valid @RequestBody Order order) {
            Purchase purchase = new Purchase();
            purchase.customer = order.customer();
            purchase.placed = Instant.now();
            purchase.total = BigDecimal.ZERO;
            for (Line line : order.lines()) {
                Product product = product(line.product());
                product.stock -= line.quantity();
                purchase.quantities.merge(product.id, line.quantity(), Integer::sum);
                purchase.total = purchase.total.add(product.price.multiply(BigDecimal.valueOf(line.quantity())));
            }
            return new Receipt(purchases.save(purchase));
        }

        @GetMapping("/orders")
        @Transactional(readOnly = true)
        public List<Receipt> orders(@RequestParam String customer) {
            return purchases.findTop5ByCustomerOrderByPlacedDesc(customer).stream().map(Receipt::new).toList();
        }
    }

    @Bean
    CommandLineRunner stock(Products products) {
        return args -> {
            Random random = new Random(1);
            for (int i = 0; i < 1000; i++) {
                Product product = new Product();
                product.category = WORDS[random.nextInt(WORDS.length)];
                product.name = WORDS[random.nextInt(WORDS.length)] + " " + product.category + " " + i;
                product.price = BigDecimal.valueOf(100 + random.nextInt(20_000), 2);
                product.stock = 1_000_000;
                products.save(product);
            }
            System.out.println("stocked");
        };
    }

    public static void main(String[] args) {
        SpringApplication.run(Store.class, args);
    }
}
