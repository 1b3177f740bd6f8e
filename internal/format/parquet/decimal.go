package parquet

import (
	"fmt"
	"math/big"
	"math/bits"
	"slices"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/kakehi/kakehi/internal/record"
	"github.com/kakehi/kakehi/internal/value"
)

// maxPrecision is the most digits that always fit in 32 bytes, the widest DECIMAL that readers take.
const maxPrecision = 76

// decimalType converts between a NUMERIC or BIGNUMERIC as it is held and the integer that Parquet stores.
type decimalType struct {
	precision, scale int
	unit, limit      *big.Int // held = stored * unit, and |stored| < limit

	// The same for a NUMERIC, whose arithmetic allocates nothing.
	unit64           uint64
	limitHi, limitLo uint64
}

func newDecimalType(f *record.Field) *decimalType {
	precision, scale := f.Digits()
	d := &decimalType{precision: min(precision, maxPrecision), scale: scale}
	d.limit = pow10(d.precision)
	if f.Type == record.BigNumeric {
		d.unit = pow10(record.BigNumericScale - scale)
		return d
	}
	d.unit = pow10(record.NumericScale - scale)
	limit := record.DecimalFromBig(d.limit)
	d.unit64, d.limitHi, d.limitLo = d.unit.Uint64(), uint64(limit.Hi), limit.Lo
	return d
}

func pow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// storage returns the narrowest physical type for the precision, and its width in bytes.
func (d *decimalType) storage() (pq.Type, int) {
	switch {
	case d.precision <= 9:
		return pq.Int32, 4
	case d.precision <= 18:
		return pq.Int64, 8
	default:
		return pq.FixedLenByteArray, d.limit.BitLen()/8 + 1
	}
}

func magnitude(v record.Decimal) (hi, lo uint64) {
	if v.Hi < 0 {
		v = v.Neg()
	}
	return uint64(v.Hi), v.Lo
}

// store returns the integer that stands for a NUMERIC, and whether it is exact and within the precision.
func (d *decimalType) store(held record.Decimal) (stored record.Decimal, ok bool) {
	hi, lo := magnitude(held)
	var rest uint64
	if d.unit64 > 1 {
		if hi != 0 {
			hi, rest = hi/d.unit64, hi%d.unit64
		}
		lo, rest = bits.Div64(rest, lo, d.unit64)
	}
	if stored = (record.Decimal{Hi: int64(hi), Lo: lo}); held.Hi < 0 {
		stored = stored.Neg()
	}
	return stored, rest == 0 && d.within(hi, lo)
}

// load is the inverse of store.
func (d *decimalType) load(stored record.Decimal) (held record.Decimal, ok bool) {
	hi, lo := magnitude(stored)
	carry, low := bits.Mul64(lo, d.unit64)
	if held = (record.Decimal{Hi: int64(hi*d.unit64 + carry), Lo: low}); stored.Hi < 0 {
		held = held.Neg()
	}
	return held, d.within(hi, lo)
}

func (d *decimalType) within(hi, lo uint64) bool {
	return hi < d.limitHi || hi == d.limitHi && lo < d.limitLo
}

// storeBig is store for a BIGNUMERIC.
func (d *decimalType) storeBig(held []byte) (stored *big.Int, ok bool) {
	stored, rest := new(big.Int).QuoRem(record.BigFromBytes(held), d.unit, new(big.Int))
	return stored, rest.Sign() == 0 && stored.CmpAbs(d.limit) < 0
}

// narrow fills c.narrowed with the batch's decimals as the file stores them, and lists those that it cannot.
func (c *chunkWriter) narrow(batch *record.Batch) (misfits []misfit) {
	col, out, d := c.values(batch), &c.narrowed, c.decimal
	out.Ints, out.Data, out.Offsets = out.Ints[:0], out.Data[:0], append(out.Offsets[:0], 0)
	reject := func(row int) {
		reason := fmt.Sprintf("%s does not fit Parquet's DECIMAL(%d, %d); declare a precision and scale that hold it, or write JSON",
			value.AppendText(nil, col, row), d.precision, d.scale)
		misfits = append(misfits, misfit{row: row, reason: reason}.liftThrough(c.steps, batch.Columns))
	}
	fixed := c.physical == pq.FixedLenByteArray

	const wide = 16 // bytes of a NUMERIC as it is held
	for row, held := range col.Decimals {
		// The default type stores a value as it is held, and surely holds a small one.
		stored, ok := held, true
		if d.unit64 > 1 || held.Hi != 0 || d.limitHi == 0 {
			stored, ok = d.store(held)
		}
		if !ok {
			reject(row)
		}
		switch {
		case !fixed:
			out.Ints = append(out.Ints, int64(stored.Lo))
		case col.IsNull(row):
			out.EndBytes()
		default:
			out.Data = stored.AppendBytes(out.Data)
			if c.width < wide {
				out.Data = slices.Delete(out.Data, len(out.Data)-wide, len(out.Data)-c.width)
			}
			out.EndBytes()
		}
	}
	for row := range len(col.Offsets) - 1 {
		stored, ok := d.storeBig(col.Bytes(row))
		if !ok {
			reject(row)
			stored.SetInt64(0)
		}
		switch {
		case !fixed:
			out.Ints = append(out.Ints, stored.Int64())
		case col.IsNull(row):
			out.EndBytes()
		default:
			out.Data = record.AppendBig(out.Data, stored, c.width)
			out.EndBytes()
		}
	}
	return misfits
}
