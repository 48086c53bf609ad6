# What is learnt from the records, and from trying the product out.
