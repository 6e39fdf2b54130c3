Shout: writes a word of small letters in capitals
Everything but the eight symbols is a comment

,[                      read a letter and go on while there is one
    >++++[<-------->-]  take away 4 times 8: a capital's code is 32 lower
    <.,                 write it and read the next
]
>++++[<++++++++>-]<+.   code 33 is an exclamation mark
[-]++++++++++.          and code 10 ends the line
