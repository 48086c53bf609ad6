"""Arithmetic on the Gregorian calendar."""

DAYS_IN_MONTH = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


def is_leap_year(year: int) -> bool:
    return year % 4 == 0 and year % 100 != 0


def days_in_month(year: int, month: int) -> int:
    if not 1 <= month <= 12:
        raise ValueError(f"there is no month {month}")
    return 29 if month == 2 and is_leap_year(year) else DAYS_IN_MONTH[month - 1]


def day_of_year(year: int, month: int, day: int) -> int:
    return sum(days_in_month(year, earlier) for earlier in range(1, month)) + day
