package value

import (
	"errors"
	"strings"
	"time"
)

var (
	errDateOrder  = errors.New(`does not start with a four-digit year, so the order of its parts is not known; set format, such as "%m/%d/%Y", "%d/%m/%Y" or "%y/%m/%d"`)
	errShortYear  = errors.New(`has no four-digit year, so its century is not known; set format, such as "%d-%b-%y"`)
	errBareNumber = errors.New(`is a number, but not a date like 20180801; set format, such as "%y%m%d", or for a TIMESTAMP "%s" (seconds since 1970) or "%Q" (milliseconds)`)
	errNoDay      = errors.New(`has no day; write the whole date, or set format, such as "%Y-%m", to take the first of the month`)
	errNoSuchDay  = errors.New("is not a day in the calendar; correct it, set format if its parts are in another order, or list it in nulls if it means no value")
	errWeekday    = errors.New("does not fall on the weekday that it names; correct one or the other")
)

// civilDays returns the days from 1970 to a date of the Gregorian calendar, in a year up to 9999.
func civilDays(year, month, day int) (int64, error) {
	if !isYearlyDay(year, month, day) && (year < 1 || month != 2 || day != 28+leapDays(year)) {
		return 0, errNoSuchDay
	}
	return daysTo(year, month, day), nil
}

// isYearlyDay reports whether a date exists, and is not a leap day.
func isYearlyDay(year, month, day int) bool {
	return year >= 1 && uint(month-1) < uint(len(months)) && uint(day-1) < uint(months[month-1].days)
}

// daysTo is [civilDays] for a date that exists.
func daysTo(year, month, day int) int64 {
	const to1970 = 719_469
	m := &months[month-1]
	y := uint32(year) - uint32(m.late)
	return int64(365*y+y/4-y/100+y/400+uint32(m.after)) + int64(day) - to1970
}

// months has the length of each month, and places it in a year that starts in March, which puts the leap day last:
// so many days after the start of the year that has its own number, or if it is late, of the one before.
var months = [12]struct{ days, after, late uint16 }{
	{31, 306, 1}, {28, 337, 1}, {31, 0, 0}, {30, 31, 0}, {31, 61, 0}, {30, 92, 0},
	{31, 122, 0}, {31, 153, 0}, {30, 184, 0}, {31, 214, 0}, {30, 245, 0}, {31, 275, 0},
}

func leapDays(year int) int {
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 1
	}
	return 0
}

// date reads a date in any spelling that can mean only one day.
func (c *cursor) date() (int64, error) {
	year, month, day, ok := c.plainDate()
	if !ok {
		return c.spelledDate()
	}
	days, err := civilDays(year, month, day)
	if err != nil || c.done() || c.peek() == 'T' || c.at+1 < len(c.text) && isDigit(c.text[c.at+1]) {
		return days, err
	}
	return days, checkWeekday(days, c.closingWeekday())
}

// plainDate is the fast path for 2018-08-01 and 2018/8/1.
func (c *cursor) plainDate() (year, month, day int, ok bool) {
	t := c.text
	if len(t) < 8 || t[4]-'-' > '/'-'-' { // one of - . /
		return 0, 0, 0, false
	}
	century, ok1 := twoDigits(t[0], t[1])
	year, ok2 := twoDigits(t[2], t[3])
	month, at := oneOrTwoDigits(t, 5)
	if !ok1 || !ok2 || at == 5 || t[at] != t[4] {
		return 0, 0, 0, false
	}
	day, end := oneOrTwoDigits(t, at+1)
	if end == at+1 || end < len(t) && isDigit(t[end]) {
		return 0, 0, 0, false
	}
	c.at = end
	return 100*century + year, month, day, true
}

func twoDigits(tens, units byte) (int, bool) {
	return 10*int(tens-'0') + int(units-'0'), isDigit(tens) && isDigit(units)
}

func oneOrTwoDigits(text []byte, at int) (n, end int) {
	if at >= len(text) || !isDigit(text[at]) {
		return 0, at
	}
	if at+1 >= len(text) || !isDigit(text[at+1]) {
		return int(text[at] - '0'), at + 1
	}
	return 10*int(text[at]-'0') + int(text[at+1]-'0'), at + 2
}

func (c *cursor) spelledDate() (days int64, err error) {
	era, weekday := c.era(), noWeekday
	if era == nil && isLetter(c.peek()) {
		weekday = c.weekday()
		c.takeByte(',')
		c.skipSpaces()
	}
	start := c.at
	digits := len(c.digits())
	bare := c.done()
	c.at = start

	switch {
	case era != nil:
		days, err = c.eraDate(era, digits)
	case digits == 4 && !bare:
		year, _ := c.number(4)
		days, err = c.dateInYear(year)
	case digits == 8 || digits == 14:
		year, _ := c.number(4)
		days, err = c.compactDateInYear(year)
	case digits > 4 || digits > 0 && bare:
		err = errBareNumber
	default:
		days, err = c.englishDate()
	}
	if err != nil {
		return 0, err
	}
	if weekday == noWeekday && !c.done() {
		weekday = c.closingWeekday()
	}
	return days, checkWeekday(days, weekday)
}

func (c *cursor) compactDateInYear(year int) (int64, error) {
	month, _ := c.number(2)
	day, _ := c.number(2)
	return civilDays(year, month, day)
}

// dateInYear reads what follows a year: 年8月1日, /8/1 or -Aug-01, with any padding.
func (c *cursor) dateInYear(year int) (int64, error) {
	c.skipSpaces()
	separator := c.peek()
	kanji := c.take("年")
	if !kanji && !c.takeAny("-", "/", ".") {
		return 0, errNotDate
	}
	c.skipSpaces()
	month, count := c.number(2)
	if count == 0 {
		month = c.month()
	}
	c.skipSpaces()
	separated := kanji && c.take("月") || !kanji && c.takeByte(separator)
	c.skipSpaces()
	if c.done() {
		return 0, errNoDay
	}
	day, count := c.number(2)
	if !separated || count == 0 || isDigit(c.peek()) {
		return 0, errNotDate
	}
	if kanji {
		c.skipSpaces()
		c.take("日")
	}
	return civilDays(year, month, day)
}

// englishDate reads 1 Aug 2018, 01-AUG-2018 or August 1st, 2018.
func (c *cursor) englishDate() (int64, error) {
	day, dayFirst := c.ordinal()
	month := c.month()
	switch {
	case month == 0 && dayFirst && (isDigit(c.peek()) || c.take("年") || c.take("月")):
		return 0, errDateOrder
	case month == 0:
		return 0, errNotDate
	}
	c.skipPunctuation()
	if !dayFirst {
		if day, _ = c.ordinal(); isDigit(c.text[c.at-1]) {
			return 0, errNoDay
		}
	}
	year, count := c.number(5)
	if count != 4 {
		return 0, errShortYear
	}
	return civilDays(year, month, day)
}

// ordinal reads a day of the month, such as 1 or 1st, and the punctuation after it.
func (c *cursor) ordinal() (day int, ok bool) {
	day, count := c.number(2)
	if count > 0 {
		_ = c.takeWord("st") || c.takeWord("nd") || c.takeWord("rd") || c.takeWord("th")
		c.skipPunctuation()
	}
	return day, count > 0
}

func (c *cursor) skipPunctuation() {
	c.takeAny("-", "/", ".", ",")
	c.skipSpaces()
}

var (
	monthNames    = strings.Fields("january february march april may june july august september october november december")
	weekdayNames  = strings.Fields("sunday monday tuesday wednesday thursday friday saturday")
	weekdayKanjis = strings.Fields("日 月 火 水 木 金 土")
)

// name reads one of names, or three or more of its first letters, and returns its index or -1.
func (c *cursor) name(names []string) int {
	length := 0
	for c.at+length < len(c.text) && isLetter(c.text[c.at+length]) {
		length++
	}
	for i, name := range names {
		if 3 <= length && length <= len(name) && c.takeWord(name[:length]) {
			return i
		}
	}
	return -1
}

// month reads a month's English name, and returns its number or 0.
func (c *cursor) month() int { return c.name(monthNames) + 1 }

const noWeekday time.Weekday = -1

// weekday reads Wed, Wednesday, 水 or 水曜日.
func (c *cursor) weekday() time.Weekday {
	for i, kanji := range weekdayKanjis {
		if c.take(kanji) {
			c.takeAny("曜日", "曜")
			return time.Weekday(i)
		}
	}
	return time.Weekday(c.name(weekdayNames))
}

// closingWeekday reads a weekday after a date, in brackets or not.
func (c *cursor) closingWeekday() time.Weekday {
	start := c.at
	c.skipSpaces()
	bracketed := c.takeByte('(')
	weekday := c.weekday()
	c.take("・祝")
	if weekday == noWeekday || bracketed && !c.takeByte(')') {
		c.at = start
		return noWeekday
	}
	return weekday
}

func checkWeekday(days int64, weekday time.Weekday) error {
	if weekday != noWeekday && time.Unix(days*secondsPerDay, 0).UTC().Weekday() != weekday {
		return errWeekday
	}
	return nil
}
