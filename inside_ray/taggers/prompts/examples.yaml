# Worked examples for the templates, in the inline format. Written for this project, and model-labelled.
- dialogue: |
    Ida: Can you bring the ladder on Saturday?
    Ravi: Sure, I'll be there at ten.
  tagged: "Ida/W will/O bring/O the/O ladder/O on/O Sunday/C. [EOS]/O"
  explanation: Ravi brings the ladder, not Ida, and on Saturday, not Sunday.
- dialogue: |
    Noor: I passed my driving test!
    Ben: Well done! Dinner is on me tonight.
    Noor: Lovely, see you at eight.
  tagged: "Noor/O passed/O her/O driving/O test/O. [EOS]/M"
  explanation: Every word is right, but the dinner tonight is left out.
- dialogue: |
    Lena: Did you post the parcel?
    Omar: Not yet, I'll do it after lunch.
  tagged: "Omar/O has/N posted/N the/O letter/OB. [EOS]/O"
  explanation: Omar has not posted it yet, and it is a parcel, not a letter.
