import unittest

from src.dates import day_of_year, days_in_month


class Dates(unittest.TestCase):
    def test_every_fourth_year_is_a_leap_year(self):
        self.assertEqual(days_in_month(2023, 2), 28)
        self.assertEqual(days_in_month(2024, 2), 29)

    def test_a_century_is_not(self):
        self.assertEqual(days_in_month(1900, 2), 28)

    def test_every_fourth_century_is(self):
        self.assertEqual(days_in_month(2000, 2), 29)

    def test_day_of_year(self):
        self.assertEqual(day_of_year(2024, 12, 31), 366)
