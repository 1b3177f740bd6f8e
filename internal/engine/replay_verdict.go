package engine

import (
	"strings"

	"github.com/kakehi/kakehi/internal/connector"
	"github.com/kakehi/kakehi/internal/state"
)

// verdict is what a line means to one target.
type verdict uint8

const (
	owed verdict = iota
	// retired says that the row's input was replaced, or read again.
	retired
	// replayed says that an earlier replay settled the row.
	replayed
	// ahead says that the target's position lies before the row.
	ahead
	// unknown says that the state has no record of the line's commit.
	unknown
	// shut says that the target cannot be added to.
	shut
)

type tally [shut + 1]int64

func (r *replay) judge(t *target, s *storedReject) verdict {
	v := unknown
	switch ledger := r.debts(t); {
	case s.Meta.File == "" && s.Log == "": // a queue gives nothing again that it was told is done
		v = owed
	case ledger != nil && s.Meta.File != "":
		v = r.judgeFile(ledger, s)
	case ledger != nil:
		v = judgeLog(ledger, s)
	}
	if v == unknown && r.Again {
		v = owed
	}
	if v == owed && t.Effect == connector.Replaces {
		v = shut
	}
	return v
}

func (r *replay) judgeFile(ledger *state.Ledger, s *storedReject) verdict {
	reread, recorded := ledger.Rejected[s.Commit]
	switch {
	case !recorded && (s.Commit < ledger.Replaced || r.wasReloaded(ledger, &s.Meta)):
		return retired
	case !recorded:
		return unknown
	}
	// A member of an archive is named beneath it.
	for name := s.Meta.File; len(reread) > 0 && name != ""; name = name[:max(0, strings.LastIndexByte(name, '/'))] {
		if reread[name] {
			return retired
		}
	}
	return owed
}

// wasReloaded reports whether a destination that never had a row's commit has taken the row's file in another.
func (r *replay) wasReloaded(ledger *state.Ledger, meta *storedMeta) bool {
	if r.reloaded.file != meta.File {
		r.reloaded.file = meta.File
		r.reloaded.key, _ = r.Env.Key(meta.File) // no input has the empty key
	}
	taken := r.taken[ledger]
	was, known := taken.Find(r.reloaded.key)
	return known && was.Likeness().Modified == meta.Modified.UnixNano()
}

func judgeLog(ledger *state.Ledger, s *storedReject) verdict {
	position, known := ledger.Positions[s.Log]
	switch partition, offset := s.Meta.Partition, s.Meta.Offset; {
	case !known || partition == nil || offset == nil:
		return unknown
	case position.Incarnation != s.LogIncarnation: // its topic is gone
		return owed
	case *offset >= position.Offsets[*partition]:
		return ahead
	case position.Reread(*partition, *offset, s.Commit):
		return retired
	}
	return owed
}
