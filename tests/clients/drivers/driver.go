// Serves the protocol in ../driver.py with the Go recipe.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	cacheguard "cacheguard/recipe"
	"github.com/redis/go-redis/v9"
)

var (
	client  redis.UniversalClient
	caches  sync.Map
	errLoad = errors.New("the load failed")
)

func main() {
	client = redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs:                 []string{"127.0.0.1:" + os.Args[3]},
		IsClusterMode:         os.Args[2] == "cluster",
		ContextTimeoutEnabled: true,
	})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	for {
		go serve(must(listener.Accept()))
	}
}

func serve(conn net.Conn) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	send := func(verb string, fields ...string) {
		fmt.Fprintln(conn, strings.Join(append([]string{verb}, fields...), "\t"))
	}
	receive := func() []string {
		lines.Scan()
		return strings.Split(lines.Text(), "\t")
	}
	fields, err := run(receive(), func(_ context.Context, keys []string) (cacheguard.Rows, error) {
		send("load", keys...)
		answer, rows := receive(), cacheguard.Rows{}
		if answer[0] != "rows" {
			return nil, errLoad
		}
		for i := 1; i < len(answer); i += 2 {
			rows[answer[i]] = answer[i+1]
		}
		return rows, nil
	})
	switch {
	case err == nil:
		send("ok", fields...)
	case errors.Is(err, errLoad):
		send("failed")
	case errors.Is(err, context.DeadlineExceeded):
		send("deadline")
	default:
		send("error", err.Error())
	}
}

func run(request []string, load cacheguard.Loader) (fields []string, err error) {
	ctx, keys := context.Background(), request[2:]
	stored, _ := caches.LoadOrStore(request[1], cacheguard.New(client, must(time.ParseDuration(request[1]+"ms"))))
	cache := stored.(*cacheguard.Cache)
	switch request[0] {
	case "bloom":
		return bloom(ctx, keys[0], keys[1]), nil
	case "invalidate":
		return nil, cache.Invalidate(ctx, keys[0])
	case "get":
		row, found, err := cache.GetOrLoad(ctx, keys[0], func(ctx context.Context) (string, bool, error) {
			rows, err := load(ctx, keys)
			row, found := rows[keys[0]]
			return row, found, err
		})
		if found {
			fields = []string{keys[0], row}
		}
		return fields, err
	}
	rows, err := cache.GetManyOrLoad(ctx, keys, load)
	for key, row := range rows {
		fields = append(fields, key, row)
	}
	return fields, err
}

func bloom(ctx context.Context, key, restored string) (fields []string) {
	note := func(answers ...bool) {
		for _, yes := range answers {
			fields = append(fields, map[bool]string{false: "0", true: "1"}[yes])
		}
	}
	must(client.BFReserve(ctx, key, 0.000001, 1000).Result())
	note(must(client.BFAdd(ctx, key, "a").Result()))
	note(must(client.BFMAdd(ctx, key, "a", "b").Result())...)
	note(must(client.BFInsert(ctx, key, &redis.BFInsertOptions{}, "c").Result())...)
	for dump := must(client.BFScanDump(ctx, key, 0).Result()); dump.Iter != 0; dump = must(client.BFScanDump(ctx, key, dump.Iter).Result()) {
		must(client.BFLoadChunk(ctx, restored, dump.Iter, dump.Data).Result())
	}
	note(must(client.BFExists(ctx, restored, "c").Result()))
	note(must(client.BFMExists(ctx, restored, "b", "z").Result())...)
	return append(fields, fmt.Sprint(must(client.BFCard(ctx, key).Result())), fmt.Sprint(must(client.BFInfo(ctx, key).Result()).Capacity))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
