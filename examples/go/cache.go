// Package cacheguard does read-through caching with cacheguard, for go-redis. Paste this file.
//
//	client := redis.NewClient(&redis.Options{ContextTimeoutEnabled: true}) // or NewClusterClient
//	cache := cacheguard.New(client, 3*time.Second)
//	row, found, err := cache.GetOrLoad(ctx, "product:1", selectProduct)
//	err = cache.Invalidate(ctx, "product:1") // after the database commits
package cacheguard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	longestWait  = time.Second // must stay below the client's ReadTimeout
	replyTimeout = time.Second
	localLoads   = 4
	blockedCalls = 5 // each holds a pooled connection, and fills need one too: keep it below PoolSize
)

// Rows holds the rows that exist, by key.
type Rows = map[string]string

// A Loader fetches the rows of keys in one query.
type Loader func(ctx context.Context, keys []string) (Rows, error)

// A Cache is safe for concurrent use.
type Cache struct {
	client         redis.UniversalClient
	timeout        time.Duration
	local, blocked chan struct{}
}

// New returns a Cache whose calls wait up to timeout, then fail with context.DeadlineExceeded.
// Loaders are bound by the caller's context alone.
func New(client redis.UniversalClient, timeout time.Duration) *Cache {
	return &Cache{client, timeout, make(chan struct{}, localLoads), make(chan struct{}, blockedCalls)}
}

// GetOrLoad returns the row, and whether there is one, as load does.
func (c *Cache) GetOrLoad(ctx context.Context, key string, load func(context.Context) (string, bool, error)) (string, bool, error) {
	rows, err := c.GetManyOrLoad(ctx, []string{key}, func(ctx context.Context, _ []string) (Rows, error) {
		row, found, err := load(ctx)
		if !found {
			return nil, err
		}
		return Rows{key: row}, err
	})
	row, found := rows[key]
	return row, found, err
}

// GetManyOrLoad returns the rows that exist. In a cluster, the keys share a slot.
func (c *Cache) GetManyOrLoad(ctx context.Context, keys []string, load Loader) (Rows, error) {
	waiting, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	found := Rows{}
	for len(keys) > 0 {
		replies, err := c.ask(waiting, keys)
		if isOutage(err) {
			return c.loadLocally(ctx, waiting, keys, load, found)
		} else if err != nil {
			return nil, err
		}

		var pending []string
		tokens, delay, needed := map[string]int64{}, c.timeout, false
		for i, key := range keys {
			reply := replies[i].([]any)
			if value, ok := reply[1].(string); ok { // hit, stale, refresh; not null, absent, invalid
				found[key] = value
			}
			switch status, number := reply[0], reply[2].(int64); status {
			case "lock", "refresh":
				tokens[key], needed = number, needed || status == "lock"
			case "wait", "limited":
				pending, delay = append(pending, key), min(delay, time.Duration(number)*time.Millisecond)
			}
		}
		keys = pending

		// Load before waiting, or two overlapping batches would wait for each other.
		if len(tokens) > 0 {
			if rows, err := c.fill(ctx, tokens, load); err == nil {
				maps.DeleteFunc(found, func(key, _ string) bool { return tokens[key] != 0 })
				maps.Copy(found, rows)
			} else if needed { // a failed refresh keeps the old value
				return nil, err
			}
		} else if len(keys) > 0 && !pause(waiting, delay) {
			return nil, waiting.Err()
		}
	}
	return found, nil
}

// Invalidate follows each committed insert, update or delete. If it fails, call it again later.
func (c *Cache) Invalidate(ctx context.Context, key string) error {
	// The write has committed, even if the request has been cancelled since.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.timeout)
	defer cancel()
	for {
		err := c.client.Do(ctx, "CACHE.INVALIDATE", key).Err()
		if !isOutage(err) || !pause(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

func (c *Cache) ask(waiting context.Context, keys []string) ([]any, error) {
	deadline, _ := waiting.Deadline()
	wait := min(max(time.Until(deadline), 0), longestWait)
	// Cancelling a command in flight would lose the token in its reply.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(waiting), wait+replyTimeout)
	defer cancel()
	if len(keys) == 1 {
		select {
		case c.blocked <- struct{}{}:
			defer func() { <-c.blocked }()
			reply, err := c.client.Do(ctx, "CACHE.GETORLOCK", keys[0], "WAIT", fmt.Sprint(wait.Milliseconds(), "ms")).Result()
			return []any{reply}, err
		default:
		}
	}
	args := []any{"CACHE.MGETORLOCK"}
	for _, key := range keys {
		args = append(args, key)
	}
	return c.client.Do(ctx, args...).Slice()
}

// fill runs the loader and hands back every token, even after a panic or a cancellation.
func (c *Cache) fill(ctx context.Context, tokens map[string]int64, load Loader) (rows Rows, err error) {
	loaded := false
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replyTimeout)
		defer cancel()
		pipeline := c.client.Pipeline()
		for key, token := range tokens {
			if row, found := rows[key]; !loaded {
				pipeline.Do(ctx, "CACHE.UNLOCK", key, token, "BACKOFF", "100ms")
			} else if found {
				pipeline.Do(ctx, "CACHE.SET", key, token, row)
			} else {
				pipeline.Do(ctx, "CACHE.SETNULL", key, token)
			}
		}
		// Stored or not, the rows are good for this caller. Without Redis, leases lapse.
		_, _ = pipeline.Exec(ctx)
	}()
	rows, err = load(ctx, slices.Collect(maps.Keys(tokens)))
	loaded = err == nil
	return rows, err
}

// loadLocally keeps a Redis outage from sending every request to the database.
func (c *Cache) loadLocally(ctx, waiting context.Context, keys []string, load Loader, found Rows) (Rows, error) {
	select {
	case c.local <- struct{}{}:
		defer func() { <-c.local }()
	case <-waiting.Done():
		return nil, waiting.Err()
	}
	rows, err := load(ctx, keys)
	if err != nil {
		return nil, err
	}
	maps.Copy(found, rows)
	return found, nil
}

func pause(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

// isOutage reports whether Redis is unreachable, full or between primaries. Any other
// error reply, such as WRONGTYPE, is a fault that loading would only hide.
func isOutage(err error) bool {
	var reply redis.Error
	if !errors.As(err, &reply) {
		return err != nil
	}
	codes := []string{"OOM", "LOADING", "BUSY", "MISCONF", "READONLY", "NOREPLICAS", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN"}
	return slices.ContainsFunc(codes, func(code string) bool { return redis.HasErrorPrefix(err, code+" ") })
}
