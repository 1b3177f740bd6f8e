package firestore

import (
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kakehi/kakehi/internal/retry"
)

// Google's rule for new traffic: start at 500 operations a second, and add 50% every 5 minutes.
const (
	rampStart  = 500
	rampGrowth = 1.5
	rampPeriod = 5 * time.Minute
)

// savedSeconds is how much unused rate a pacer saves up, so that the writes of a trigger that long leave at once.
const savedSeconds = 10

// pacer holds writes to an average rate. A nil pacer holds nothing back. It is safe for concurrent use.
type pacer struct {
	ceiling float64
	log     *slog.Logger

	mu   sync.Mutex
	rate float64
	// limiter is nil before the first write.
	limiter *rate.Limiter
	// sent counts the writes since the period began.
	since time.Time
	sent  int
	// told says that the user has heard of the current rate.
	told bool
}

// newPacer takes 0 for no ceiling.
func newPacer(rampUp bool, ceiling int, log *slog.Logger) *pacer {
	if !rampUp && ceiling == 0 {
		return nil
	}
	p := &pacer{ceiling: math.MaxInt32 / savedSeconds, log: log}
	if ceiling > 0 {
		p.ceiling = min(p.ceiling, float64(ceiling))
	}
	if p.rate = p.ceiling; rampUp {
		p.rate = min(p.ceiling, rampStart)
	}
	return p
}

// requestSize lowers a count of writes to what a fifth of a second allows.
func (p *pacer) requestSize(most int) int {
	if p == nil {
		return most
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(1, min(most, int(p.rate/5)))
}

// wait returns when a request of so many writes may leave.
func (p *pacer) wait(ctx context.Context, writes int) error {
	if p == nil {
		return nil
	}
	return retry.Sleep(ctx, p.reserve(time.Now(), writes))
}

func (p *pacer) reserve(now time.Time, writes int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.limiter == nil {
		// A limiter starts full, but nothing has been saved up yet.
		p.limiter, p.since = rate.NewLimiter(rate.Limit(p.rate), int(p.rate)), now
		p.limiter.AllowN(now, 0)
		p.limiter.SetBurstAt(now, int(p.rate*savedSeconds))
	}
	if period := now.Sub(p.since); period >= rampPeriod {
		// Firestore scales for the traffic that it has seen, so a quiet period earns nothing.
		carried := min(p.rate, float64(p.sent)/period.Seconds())
		if raised := min(p.ceiling, carried*rampGrowth); raised > p.rate {
			p.rate, p.told = raised, false
			p.limiter.SetLimitAt(now, rate.Limit(raised))
			p.limiter.SetBurstAt(now, int(raised*savedSeconds))
		}
		p.since, p.sent = now, 0
	}
	p.sent += writes
	delay := p.limiter.ReserveN(now, writes).DelayFrom(now)
	if delay >= time.Second && p.rate < p.ceiling && !p.told {
		p.told = true
		p.log.Info("writes to Firestore are held back while they ramp up; for a collection that already takes more, set ramp_up: false",
			"writes_per_second", int(p.rate))
	}
	return delay
}
