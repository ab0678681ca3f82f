package postino.bench.broker;

import java.net.URI;
import java.sql.DriverManager;
import java.sql.SQLException;

/** An empty database of one broker's own, on the PostgreSQL server that all share. */
record Database(URI server, String name) {
    static Database create(URI server) throws SQLException {
        var database = new Database(server, "bench_" + Long.toHexString(System.nanoTime()));
        try (var connection = DriverManager.getConnection(database.jdbcUrl(server.getPath()));
                var statement = connection.createStatement()) {
            var unsynced = statement.executeQuery(
                    "SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'");
            if (unsynced.next()) {
                throw new IllegalArgumentException("the database has " + unsynced.getString(1) + " off; turn it on");
            }
            statement.execute("CREATE DATABASE " + database.name);
        }
        return database;
    }

    void drop() throws SQLException {
        try (var connection = DriverManager.getConnection(jdbcUrl(server.getPath()));
                var statement = connection.createStatement()) {
            statement.execute("DROP DATABASE " + name);
        }
    }

    String url() {
        return "postgres://" + server.getRawAuthority() + "/" + name
                + (server.getRawQuery() == null ? "" : "?" + server.getRawQuery());
    }

    String jdbcUrl() {
        return jdbcUrl("/" + name);
    }

    private String jdbcUrl(String path) {
        return "jdbc:postgresql://%s:%d%s?user=%s".formatted(server.getHost(), server.getPort(), path,
                server.getRawUserInfo().replaceFirst(":", "&password="));
    }
}
